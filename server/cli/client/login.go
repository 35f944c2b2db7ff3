package client

import (
	"context"
	"encoding/json/v2"
	"net/http"

	"squadwatch/shared/jsonutil"
)

// CreateLoginLink returns a link that logs one browser in with the client's token, once.
func (c *Client) CreateLoginLink(ctx context.Context) (string, error) {
	response, err := c.Request(ctx, http.MethodPost, "/api/login-links", "", nil)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var link struct{ Path string }
	err = json.UnmarshalRead(response.Body, &link, jsonutil.Lenient)
	return c.BuildURL(link.Path), err
}
