package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
	"github.com/spf13/pflag"
)

func variableOf(flag string) string {
	return "RRSCOPE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// applyEnvironment gives each flag that was left out the value of its variable. An empty variable counts as unset.
func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		text := strings.TrimSpace(os.Getenv(variableOf(flag.Name)))
		if text == "" || flag.Changed || flag.Name == "help" {
			return
		}
		if failure := flag.Value.Set(text); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s=%s: %w", variableOf(flag.Name), text, failure))
		}
	})
	return err
}

// value is a flag that is read by parse and shown by format.
type value[T any] struct {
	into   *T
	kind   string
	parse  func(string) (T, error)
	format func(T) string
}

func (v value[T]) Type() string   { return v.kind }
func (v value[T]) String() string { return v.format(*v.into) }

func (v value[T]) Set(text string) (err error) {
	*v.into, err = v.parse(strings.TrimSpace(text))
	return err
}

func asIs(text string) string { return text }

func pathValue(into *string) pflag.Value { return value[string]{into, "path", absolutePath, asIs} }

func absolutePath(path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		return filepath.Join(home, path[1:]), err
	}
	return filepath.Abs(path)
}

func sizeValue(into *int64) pflag.Value {
	return value[int64]{into, "size", func(text string) (int64, error) {
		if size, err := humanize.ParseBytes(text); err == nil && int64(size) > 0 {
			return int64(size), nil
		}
		return 0, errors.New("write a size above zero, such as 500MB or 8GiB")
	}, func(size int64) string { return humanize.IBytes(uint64(size)) }}
}

func countValue(into *int) pflag.Value {
	return value[int]{into, "number", func(text string) (int, error) {
		if count, err := strconv.Atoi(text); err == nil && count > 0 {
			return count, nil
		}
		return 0, errors.New("write a whole number above zero")
	}, strconv.Itoa}
}

func durationValue(into *time.Duration, zeroAllowed bool) pflag.Value {
	return value[time.Duration]{into, "duration", func(text string) (time.Duration, error) {
		duration, err := parseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if err != nil || duration < 0 || (duration == 0 && !zeroAllowed) {
			return 0, errors.New("write a length of time, such as 90s, 15m, 2h or 30d")
		}
		return duration, nil
	}, func(duration time.Duration) string { return model.Duration(duration).String() }}
}

// parseDuration takes both fractions, as Go does, and days and weeks, as Prometheus does.
func parseDuration(text string) (time.Duration, error) {
	if duration, err := time.ParseDuration(text); err == nil {
		return duration, nil
	}
	duration, err := model.ParseDuration(text)
	return time.Duration(duration), err
}

func choiceValue(into *string, choices ...string) pflag.Value {
	return value[string]{into, strings.Join(choices, "|"), func(text string) (string, error) {
		if text = strings.ToLower(text); slices.Contains(choices, text) {
			return text, nil
		}
		return "", fmt.Errorf("write one of: %s", strings.Join(choices, ", "))
	}, asIs}
}

func addSwitch(flags *pflag.FlagSet, into *bool, name, usage string) {
	flags.VarPF(value[bool]{into, "bool", func(text string) (bool, error) {
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			return true, nil
		case "false", "no", "off", "0":
			return false, nil
		}
		return false, errors.New("write true or false")
	}, strconv.FormatBool}, name, "", usage).NoOptDefVal = "true"
}

func listValue(into *[]string, check func(item string) error) pflag.Value {
	return value[[]string]{into, "list", func(text string) ([]string, error) {
		items := *into // a repeated flag adds to the list
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item == "" {
				continue
			}
			if err := check(item); err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return items, nil
	}, func(items []string) string { return strings.Join(items, ",") }}
}

// secondsValue is a length of time that may also be a bare number of seconds, as timeout(1) takes it.
func secondsValue(into *time.Duration) pflag.Value {
	duration := durationValue(into, false)
	return value[time.Duration]{into, "duration", func(text string) (time.Duration, error) {
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "s"
		}
		err := duration.Set(text)
		return *into, err
	}, func(time.Duration) string { return "" }}
}
