package sandbox

import (
	"path/filepath"
	"slices"
)

// Tools is where every sandbox finds the appliance's own /usr, whatever its root is.
const Tools = "/run/rrscope/usr"

// Helpers is where every sandbox finds the programs of docker/helpers.
const Helpers = "/run/rrscope/helpers"

const toolLibraries = Tools + "/lib/x86_64-linux-gnu"

// Tool returns the start of a command line that runs one of the appliance's programs, such as
// /usr/bin/rr, with the appliance's loader and libraries. loaderFlags are for that loader.
func Tool(program string, loaderFlags ...string) []string {
	loader := []string{toolLibraries + "/ld-linux-x86-64.so.2", "--inhibit-cache", "--library-path", toolLibraries}
	return slices.Concat(loader, loaderFlags, []string{ToolPath(program)})
}

// ToolPath returns where every sandbox finds a path under the appliance's /usr.
func ToolPath(path string) string { return filepath.Join(filepath.Dir(Tools), path) }
