package web

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"squadwatch/shared/jsonutil"
)

const (
	maxResults    = 10
	braveEndpoint = "https://api.search.brave.com/res/v1/web/search"
)

// A SearchResult is one page that a search found. Each field is a single line.
type SearchResult struct{ Title, URL, Snippet, Date string }

// CanSearch reports whether a provider is configured.
func (c *Client) CanSearch() bool { return c.searchSettings.Provider != "" }

// Search returns at most maxResults results for query. Its error text is sent to the model.
func (c *Client) Search(ctx context.Context, query string) ([]SearchResult, error) {
	search := c.searchSearXNG
	if c.searchSettings.Provider == Brave {
		search = c.searchBrave
	}
	providerResults, err := search(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("the search failed: %w", err)
	}
	var results []SearchResult
	for _, r := range providerResults {
		if CanonicalizeURL(r.URL) != "" && len(results) < maxResults {
			results = append(results, SearchResult{normalizeText(r.Title), strings.TrimSpace(r.URL), normalizeText(r.Snippet), normalizeText(r.Date)})
		}
	}
	return results, nil
}

func normalizeText(text string) string {
	return strings.Join(strings.Fields(html.UnescapeString(text)), " ")
}

func (c *Client) searchSearXNG(ctx context.Context, query string) ([]SearchResult, error) {
	var response struct {
		Results []struct {
			Title   string `json:"title"`
			URL     string `json:"url"`
			Snippet string `json:"content"`
			Date    string `json:"publishedDate"`
		} `json:"results"`
		// UnresponsiveEngines holds pairs of an engine's name and its error.
		UnresponsiveEngines [][]string `json:"unresponsive_engines"`
	}
	endpoint := strings.TrimSuffix(strings.TrimSuffix(c.searchSettings.URL, "/"), "/search") + "/search"
	err := c.queryProvider(ctx, endpoint, url.Values{"q": {query}, "format": {"json"}}, http.Header{}, &response)
	if errors.Is(err, statusError(http.StatusForbidden)) {
		return nil, fmt.Errorf("%w; SearXNG does so unless json is among search.formats in its settings.yml", err)
	}
	if err == nil && len(response.Results) == 0 && len(response.UnresponsiveEngines) > 0 {
		return nil, fmt.Errorf("SearXNG found nothing, and some of its engines did not answer: %v", response.UnresponsiveEngines)
	}
	results := make([]SearchResult, len(response.Results))
	for i, r := range response.Results {
		results[i] = SearchResult(r)
	}
	return results, err
}

func (c *Client) searchBrave(ctx context.Context, query string) ([]SearchResult, error) {
	var response struct {
		Web struct {
			Results []struct {
				Title   string `json:"title"`
				URL     string `json:"url"`
				Snippet string `json:"description"`
				Date    string `json:"page_age"`
			} `json:"results"`
		} `json:"web"`
	}
	err := c.queryProvider(ctx, cmp.Or(c.searchSettings.URL, braveEndpoint),
		url.Values{"q": {query}, "count": {strconv.Itoa(maxResults)}, "text_decorations": {"false"}},
		http.Header{"X-Subscription-Token": {c.searchSettings.APIKey}}, &response)
	results := make([]SearchResult, len(response.Web.Results))
	for i, r := range response.Web.Results {
		results[i] = SearchResult(r)
	}
	return results, err
}

func (c *Client) queryProvider(ctx context.Context, endpoint string, query url.Values, header http.Header, response any) error {
	header.Set("Accept", "application/json")
	page, err := sendGetRequest(ctx, c.providerClient, endpoint+"?"+query.Encode(), header)
	if err != nil {
		return err
	}
	if json.Unmarshal(page.Body, response, jsonutil.Lenient) != nil {
		return fmt.Errorf("the answer is not the JSON of %s; check web.search.url", c.searchSettings.Provider)
	}
	return nil
}
