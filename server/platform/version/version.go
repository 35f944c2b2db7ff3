// Package version holds the build's version string.
package version

// Current is set by the Makefile from git's description of the checkout.
var Current = "dev"
