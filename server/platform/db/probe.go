package db

import (
	"context"
	"errors"
)

// ProbeDatabase checks that Open could use the database, without changing it, and returns the server's version.
func ProbeDatabase(ctx context.Context, databaseURL string) (version string, err error) {
	config, err := parseConfig(databaseURL)
	if err != nil {
		return "", err
	}
	pool, err := connectPool(ctx, config)
	if err != nil {
		return "", err
	}
	defer pool.Close()
	var readOnly, mayCreate bool
	err = pool.QueryRow(ctx, `
		select current_setting('server_version'), current_setting('transaction_read_only')::bool,
			coalesce(has_schema_privilege(current_schema(), 'create'), false)`).Scan(&version, &readOnly, &mayCreate)
	switch {
	case err != nil:
		return "", err
	case readOnly:
		return "", errors.New("the database is read-only")
	case !mayCreate:
		return "", errors.New("the URL's user may not create tables in the database")
	default:
		return version, nil
	}
}
