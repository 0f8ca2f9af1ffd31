// Package examples holds small programs with one bug each, a folder apiece.
package examples

import "embed"

// Dir is where the examples' debug info says their sources are, and where the image keeps them.
const Dir = "/usr/share/rrscope/examples"

// FS holds the sources, under their paths relative to Dir.
//
//go:embed */*
var FS embed.FS
