// Package faults checks the product's promises under faults. Producers, squads
// and subscribers use three real nodes while a seeded schedule breaks things
// (cluster_test.go). Then one validator per promise (validators_test.go) compares
// what the clients recorded with what the server holds.
package faults
