// Package terminal displays runs in a terminal. It prints text from models and tools through package safetext.
package terminal
