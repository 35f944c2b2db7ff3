package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"squadwatch/server/platform/version"
)

const (
	maxResponseBytes = 20 << 20
	requestTimeout   = time.Minute
)

// A Client fetches pages and queries the search provider. It is safe for concurrent use.
type Client struct {
	searchSettings SearchSettings
	// pageClient requests URLs that members choose, so it checks addresses, and uses no proxy, which would hide them.
	// providerClient requests only the URL that the operator configured.
	pageClient, providerClient *http.Client
}

// New returns a client, or the error of settings.Validate.
func New(settings Settings) (*Client, error) {
	exceptions, _ := parseAllowlist(settings.AllowPrivate) // Validate reports the error.
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	return &Client{
		searchSettings: settings.Search,
		pageClient: &http.Client{
			Timeout:   requestTimeout,
			Transport: &http.Transport{DialContext: exceptions.dialContext, ForceAttemptHTTP2: true, DisableKeepAlives: true},
		},
		providerClient: &http.Client{
			Timeout:   requestTimeout,
			Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
			// A redirect would forward the API key.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// A Page is a successful HTTP response.
type Page struct {
	// URL is the final URL, after redirects.
	URL         string
	ContentType string
	Body        []byte
}

// Fetch requests the URL address. Its error text is sent to the model.
func (c *Client) Fetch(ctx context.Context, address string) (*Page, error) {
	page, err := sendGetRequest(ctx, c.pageClient, address, http.Header{"Accept": {"text/html, application/pdf, text/*;q=0.9, */*;q=0.5"}})
	if err != nil {
		return nil, fmt.Errorf("cannot fetch %s: %w", address, err)
	}
	return page, nil
}

// A statusError is a non-2xx HTTP status.
type statusError int

func (r statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(r), http.StatusText(int(r)))
}

func sendGetRequest(ctx context.Context, client *http.Client, address string, header http.Header) (*Page, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || !isHTTPURL(request.URL) {
		return nil, errors.New("it is not an http or https URL")
	}
	request.Header = header
	request.Header.Set("User-Agent", "Squadwatch/"+version.Current)
	response, err := client.Do(request)
	if err != nil {
		return nil, unwrapRequestError(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return nil, statusError(response.StatusCode)
	}
	// The limit counts bytes after decompression.
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes+1))
	if err != nil {
		return nil, unwrapRequestError(err)
	}
	if len(body) > maxResponseBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MB", maxResponseBytes>>20)
	}
	return &Page{URL: response.Request.URL.String(), ContentType: response.Header.Get("Content-Type"), Body: body}, nil
}

// unwrapRequestError removes the method and URL that net/http adds to err.
func unwrapRequestError(err error) error {
	if errors.Is(err, errPrivateAddress) {
		return errPrivateAddress
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it took more than %.0f seconds", requestTimeout.Seconds())
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}
