package web_test

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"squadwatch/server/agent/tools/web"
)

func startServer(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func newClient(t *testing.T, settings web.Settings) *web.Client {
	client, err := web.New(settings)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func assertErrorContains(t *testing.T, err error, expectedError string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expectedError) {
		t.Errorf("got error %v, expected %q", err, expectedError)
	}
}

func useLocalhostName(address string) string {
	return strings.Replace(address, "127.0.0.1", "localhost", 1)
}

func TestFetchRefusesLoopbackUnlessListed(t *testing.T) {
	unlistedURL := startServer(t, func(http.ResponseWriter, *http.Request) { t.Error("the unlisted server was reached") })
	listedURL := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, unlistedURL, http.StatusFound)
		}
	})
	for _, address := range []string{unlistedURL, useLocalhostName(unlistedURL)} {
		_, err := newClient(t, web.Settings{}).Fetch(t.Context(), address)
		assertErrorContains(t, err, "web.allow_private")
	}

	client := newClient(t, web.Settings{AllowPrivate: []string{"localhost"}})
	if _, err := client.Fetch(t.Context(), useLocalhostName(listedURL)); err != nil {
		t.Error(err)
	}
	_, err := client.Fetch(t.Context(), useLocalhostName(listedURL)+"/away")
	assertErrorContains(t, err, "web.allow_private")
}

func TestFetchLimitsDecompressedSize(t *testing.T) {
	site := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		gzipWriter, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		_, _ = gzipWriter.Write(make([]byte, 21<<20))
		_ = gzipWriter.Close()
	})
	_, err := newClient(t, web.Settings{AllowPrivate: []string{"127.0.0.1"}}).Fetch(t.Context(), site)
	assertErrorContains(t, err, "limit of 20 MB")
}

func TestSearch(t *testing.T) {
	provider := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.FormValue("q") != "合规 & law":
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/searx/search" && r.FormValue("format") == "json":
			fmt.Fprint(w, `{"results": [{"url": "javascript:x"}, {"title": "A & B", "url": "https://a.example/", "content": "one\n two", "publishedDate": null}]}`)
		case r.URL.Path == "/brave" && r.Header.Get("X-Subscription-Token") == "key":
			fmt.Fprint(w, `{"web": {"results": [{"title": "A &amp; B", "url": "https://a.example/", "description": "one two"}]}}`)
		}
	})
	searxng := web.SearchSettings{Provider: web.SearXNG, URL: provider + "/searx/"}
	for _, search := range []web.SearchSettings{searxng, {Provider: web.Brave, URL: provider + "/brave", APIKey: "key"}} {
		results, err := newClient(t, web.Settings{Search: search}).Search(t.Context(), "合规 & law")
		if expected := []web.SearchResult{{Title: "A & B", URL: "https://a.example/", Snippet: "one two"}}; err != nil || !slices.Equal(results, expected) {
			t.Errorf("%s returned %+v, %v", search.Provider, results, err)
		}
	}
	_, err := newClient(t, web.Settings{Search: searxng}).Search(t.Context(), "refused")
	assertErrorContains(t, err, "search.formats")
}

func TestValidateNamesInvalidSetting(t *testing.T) {
	for expectedError, settings := range map[string]web.Settings{
		"search.provider": {Search: web.SearchSettings{URL: "http://x"}},
		"search.url must": {Search: web.SearchSettings{Provider: web.SearXNG, URL: "searx.corp"}},
		"search.api_key":  {Search: web.SearchSettings{Provider: web.Brave}},
		`"http://wiki"`:   {AllowPrivate: []string{"http://wiki"}},
	} {
		assertErrorContains(t, settings.Validate(), expectedError)
	}
}

func TestFindURLs(t *testing.T) {
	actual := web.FindURLs("(see https://a.org/x_(y)), [https://b.org](https://c.org/?q=1 \"t\"). 见https://d.org/法规，<https://e.org>.")
	if expected := []string{"https://a.org/x_(y)", "https://b.org", "https://c.org/?q=1", "https://d.org/法规", "https://e.org"}; !slices.Equal(actual, expected) {
		t.Errorf("found %q", actual)
	}
}
