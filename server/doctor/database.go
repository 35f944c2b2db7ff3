package doctor

import (
	"context"
	"net/http"
	"os"
	"path/filepath"

	"squadwatch/server/cli/client"
	"squadwatch/server/platform/datadir"
	"squadwatch/server/platform/db"
	"squadwatch/server/platform/discovery"
	"squadwatch/server/platform/embeddedpg"
)

const databaseCheckName = "database"

func checkDatabase(ctx context.Context, options Options) Finding {
	if options.DatabaseURL != "" {
		version, err := db.ProbeDatabase(ctx, options.DatabaseURL)
		if err != nil {
			return newFailedFinding(databaseCheckName, err, "Start Postgres and check --database-url, whose user should own the database. Without the flag, an embedded one is used.")
		}
		return newPassedFinding(databaseCheckName, "Postgres %s answers", version)
	}
	dir, _ := filepath.Abs(options.DataDir) // Without a working directory no server matches.
	for _, local := range discovery.ListServers() {
		if local.DataDir == dir {
			return checkRunningServer(ctx, local)
		}
	}
	if err := checkEmbeddedStart(ctx, options.DataDir); err != nil {
		return newFailedFinding(databaseCheckName, err, "Install Postgres 15 or later and check --data-dir, or pass --database-url.")
	}
	return newPassedFinding(databaseCheckName, "the embedded Postgres starts")
}

// checkRunningServer queries the server that has locked the data directory, because no other process can open its database.
func checkRunningServer(ctx context.Context, local discovery.Server) Finding {
	response, err := client.New(local.URL, local.Token).Request(ctx, http.MethodGet, "/healthz", "", nil)
	if err != nil {
		return newFailedFinding(databaseCheckName, err, "The server at "+local.URL+" is running but not ready; its log says why.")
	}
	defer response.Body.Close()
	return newPassedFinding(databaseCheckName, "the server at %s reaches its database", local.URL)
}

// checkEmbeddedStart starts the directory's database, or a temporary one if it has none.
func checkEmbeddedStart(ctx context.Context, path string) error {
	if _, err := os.Stat(filepath.Join(path, "postgres")); err != nil {
		if path, err = os.MkdirTemp("", "squadwatch-doctor-"); err != nil {
			return err
		}
		defer os.RemoveAll(path)
	}
	dir, err := datadir.Open(path)
	if err != nil {
		return err
	}
	db, err := embeddedpg.StartInDataDir(ctx, dir.Path)
	if err == nil {
		db.Stop()
	}
	return err
}
