package main

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/web"
)

const defaultAddress = "127.0.0.1:8000"

// settings are everything that `serve` can be told.
type settings struct {
	app       config.Config
	web       web.Options
	address   string
	example   bool
	logLevel  string
	logFormat string
}

func userData(name string) string {
	home, _ := os.UserHomeDir() // without one, the folder is relative to here
	path, _ := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), name))
	return path
}

func addDataFlag(flags *pflag.FlagSet, into *string) {
	*into = userData("rrscope")
	flags.Var(pathValue(into), "data", "where the database and the traces are kept")
}

func addAppFlags(flags *pflag.FlagSet, cfg *config.Config) {
	*cfg = config.Default()
	cfg.Workspace, _ = os.Getwd() // an empty one is refused later, by name
	cfg.Home, _ = os.UserHomeDir()
	cfg.HostTraces, _ = absolutePath(cmp.Or(os.Getenv("_RR_TRACE_DIR"), userData("rr")))

	cfg.Toolchains = config.ToolchainsOf(os.Getenv)

	addDataFlag(flags, &cfg.Data)
	flags.Var(pathValue(&cfg.Workspace), "workspace", "your code: the only folder that programs can change")
	flags.Var(pathValue(&cfg.HostTraces), "host-traces", "rr's own trace folder, listed read-only")
	flags.Var(pathValue(&cfg.Home), "home", "what ~ means in a tool's arguments")
	addSwitch(flags, &cfg.HostPrograms, "host-programs", "let recorded programs use the host's system folders and toolchains, read-only")
	flags.Var(listValue(&cfg.HostFolders, checkFolder), "host-folders", "more folders of the host for recorded programs to read")
	flags.StringVar(&cfg.HostPath, "host-path", os.Getenv("PATH"), "where the host's programs are looked for")
	flags.Lookup("host-path").DefValue = "$PATH"
	flags.Var(pathValue(&cfg.HostRoot), "host-root", "where the host's / is mounted")
	flags.Var(pathValue(&cfg.Userland), "userland", "the root that holds rr and gdb")
	flags.Var(pathValue(&cfg.Softticks), "softticks", "the software counter's library")
	flags.Var(choiceValue(&cfg.Counter, "auto", "hardware", "software"), "counter", "how rr counts ticks")
	flags.StringVar(&cfg.Microarch, "microarch", "", "the CPU to name to rr in hardware mode, if it does not know this one")
	flags.Var(choiceValue(&cfg.Timeline, "auto", "trap"), "timeline", "how queries watch a replay: auto tries the log in softticks, trap uses breakpoints alone")
	addSwitch(flags, &cfg.SyscallBuffer, "syscall-buffer", "record with rr's system call buffer under the software counter too")
	addSwitch(flags, &cfg.Network, "network", "let recorded programs use the network")
	flags.Var(listValue(&cfg.SourceMap, checkMapping), "source-map", "FROM=TO prefixes for sources that moved since the build")

	flags.Var(countValue(&cfg.MaxReplays), "max-replays", "live replays; past it, the least recently used is parked")
	flags.Var(durationValue(&cfg.IdleTimeout, false), "idle-timeout", "how long before an unused replay is parked")
	flags.Var(durationValue(&cfg.MaxRecordTime, false), "max-record-time", "the longest recording")
	flags.Var(sizeValue(&cfg.MaxTraceBytes), "max-trace-size", "one recording or one unpacked upload")
	flags.Var(sizeValue(&cfg.MaxDataBytes), "max-data-size", "all traces together")
	flags.Var(sizeValue(&cfg.MaxMemory), "max-memory", "the memory of one sandbox")
	flags.Var(countValue(&cfg.MaxProcesses), "max-processes", "processes and threads in one sandbox")
	flags.Var(durationValue(&cfg.KeepTraces, true), "keep-traces", "how long traces are kept; 0 is for ever")
	flags.Var(durationValue(&cfg.KeepHistory, true), "keep-history", "how long closed sessions and audit rows are kept; 0 is for ever")
}

func (s *settings) addFlags(flags *pflag.FlagSet) {
	s.address, s.example, s.logLevel, s.logFormat = defaultAddress, true, "info", "json"
	flags.SortFlags = false
	flags.Var(value[string]{&s.address, "host:port", parseAddress, asIs}, "addr", "where to listen")
	flags.StringVar(&s.web.Token, "token", "", "a token to accept beside the stored ones")
	flags.Var(urlValue(&s.web.PublicURL), "public-url", "where clients reach the service, if not at its own address")
	flags.Var(listValue(&s.web.AllowedHosts, checkHost), "allowed-hosts", "more names to accept in Host and Origin")
	addAppFlags(flags, &s.app)
	addSwitch(flags, &s.example, "example", "record a bundled example at the first start")
	flags.Var(choiceValue(&s.logLevel, "debug", "info", "warn", "error"), "log-level", "the least that is logged")
	flags.Var(choiceValue(&s.logFormat, "json", "text"), "log-format", "how log lines are written")
}

func checkMapping(item string) error {
	if from, to, _ := strings.Cut(item, "="); from == "" || to == "" {
		return errors.New("write FROM=TO, with commas between mappings")
	}
	return nil
}

func checkFolder(item string) error {
	if !filepath.IsAbs(item) && !strings.HasPrefix(item, "~/") {
		return errors.New("write absolute paths, with commas between them")
	}
	return nil
}

func checkHost(item string) error {
	if strings.ContainsAny(item, "* ") {
		return errors.New("write each name in full, with commas between names")
	}
	return nil
}

// parseAddress also takes a port alone, which stays on loopback.
func parseAddress(text string) (string, error) {
	if _, err := strconv.Atoi(text); err == nil {
		text = "127.0.0.1:" + text
	}
	if _, _, err := net.SplitHostPort(text); err != nil {
		return "", errors.New("write HOST:PORT, such as " + defaultAddress)
	}
	return text, nil
}

func urlValue(into *string) pflag.Value { return value[string]{into, "url", parseURL, asIs} }

// parseURL returns where a client finds the service, given that, its MCP URL or the address that it listens on.
func parseURL(text string) (string, error) {
	if address, err := parseAddress(text); err == nil {
		text = address
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Host == "" {
		return "", errors.New("write a URL, such as https://rrscope.example.com")
	}
	if path := strings.TrimRight(parsed.Path, "/"); path != "" && path != "/mcp" {
		return "", errors.New("rrscope needs a host name or port of its own, not a path under one")
	}
	if name := parsed.Hostname(); name == "" || net.ParseIP(name).IsUnspecified() {
		parsed.Host = net.JoinHostPort("127.0.0.1", cmp.Or(parsed.Port(), "80"))
	}
	return parsed.Scheme + "://" + parsed.Host, nil
}
