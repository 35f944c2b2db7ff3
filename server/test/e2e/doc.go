// Package e2e tests the built binary from outside: real nodes, Postgres, clients
// and a browser. Package harness starts them.
package e2e
