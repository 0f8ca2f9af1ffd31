package config

// toolchainVariables say where a user's toolchains are. Their values are paths, and no secret.
var toolchainVariables = []string{
	"HOME", "CARGO_HOME", "RUSTUP_HOME", "GOROOT", "GOPATH", "GOMODCACHE", "GOCACHE", "XDG_CACHE_HOME",
	"PYENV_ROOT", "CONDA_PREFIX", "MAMBA_ROOT_PREFIX", "VIRTUAL_ENV",
}

// ToolchainsOf picks a Config's Toolchains out of an environment.
func ToolchainsOf(getenv func(string) string) map[string]string {
	values := map[string]string{}
	for _, name := range toolchainVariables {
		values[name] = getenv(name)
	}
	return values
}
