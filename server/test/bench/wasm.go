package main

import (
	"context"
	"errors"
	"net/http"
	"regexp"
)

var staticPrefix = regexp.MustCompile(`/static/\w+/`)

// measureWASMSize measures the transfer size of app.wasm. Browsers ask for Brotli over HTTPS and on localhost, and otherwise for gzip.
func (b *bench) measureWASMSize(ctx context.Context) error {
	return b.runWithoutPeer(ctx, func(ctx context.Context, d *deployment) error {
		return d.nodes[0].withConnection(ctx, func(c *conn) error {
			page, err := c.getPage("/")
			if err != nil {
				return err
			}
			prefix := string(staticPrefix.Find(page))
			if prefix == "" {
				return errors.New("the home page names no static file")
			}
			for _, encoding := range []struct {
				name     string
				expected target
			}{{"br", atMost(2)}, {"gzip", target{}}} {
				app, err := c.sendRequest(http.MethodGet, prefix+"app.wasm", "Accept-Encoding: "+encoding.name, nil)
				if err != nil {
					return err
				}
				b.addMeasurement("app.wasm as served, with Accept-Encoding: "+encoding.name, "MB", float64(len(app))/1e6, encoding.expected)
			}
			return nil
		})
	})
}
