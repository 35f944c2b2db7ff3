// Package layers tests the import rules that docs/architecture.md states.
package layers
