package main

import (
	"archive/tar"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/zstd"
	"github.com/spf13/cobra"
)

var archiveSuffix = regexp.MustCompile(`(?i)(\.tar)?\.(tar|tgz|tzst|gz|zst|zstd)$`)

func pushCommand() *cobra.Command {
	var service remote
	var name string
	cmd := &cobra.Command{
		Use: "push TRACE", Short: "Upload a trace folder, or a tar, gzip or zstd archive of one", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path, err := absolutePath(args[0])
			if err == nil {
				path, err = filepath.EvalSymlinks(path) // rr's latest-trace is a link
			}
			if err != nil {
				return err
			}
			archive, err := openArchive(cmd, path)
			if err != nil {
				return err
			}
			defer archive.Close()
			return upload(cmd, &service, cmp.Or(name, archiveSuffix.ReplaceAllString(filepath.Base(path), "")), archive)
		},
	}
	service.addFlags(cmd)
	cmd.Flags().StringVar(&name, "name", "", "the trace's name in the service; by default that of the folder or file")
	return cmd
}

func openArchive(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return os.Open(path)
	}
	if _, err := os.Stat(filepath.Join(path, "events")); err != nil {
		return nil, fmt.Errorf("%s is not an rr trace: give the folder that holds its `events` and `version` files", path)
	}
	if out, err := exec.CommandContext(cmd.Context(), "rr", "pack", path).CombinedOutput(); err != nil {
		cmd.PrintErrf("Could not run `rr pack` here, so the trace goes as it is (%s).\n"+
			"Unless it is packed already, it will lack the program and its libraries.\n", strings.TrimSpace(fmt.Sprintf("%v %.300s", err, out)))
	}
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(writeArchive(writer, path)) }()
	return reader, nil
}

func writeArchive(out io.Writer, dir string) error {
	compressed, err := zstd.NewWriter(out, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return err
	}
	archive := tar.NewWriter(compressed)
	if err := archive.AddFS(os.DirFS(dir)); err != nil {
		return err
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func upload(cmd *cobra.Command, service *remote, name string, archive io.Reader) error {
	body := &progressReader{source: archive, cmd: cmd, told: time.Now()}
	request, err := http.NewRequestWithContext(cmd.Context(), http.MethodPost, service.url+"/api/traces?name="+url.QueryEscape(name), body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/octet-stream")
	request.Header.Set("Expect", "100-continue") // a refusal then comes before the upload
	response, err := service.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var added struct {
		Name string `json:"trace"`
	}
	if err := json.NewDecoder(response.Body).Decode(&added); err != nil || added.Name == "" {
		return fmt.Errorf("%s did not answer as rrscope does (%s)", service.url, response.Status)
	}
	cmd.PrintErrln("Uploaded. The trace's name is:")
	_, err = fmt.Fprintln(cmd.OutOrStdout(), added.Name)
	return err
}

// progressReader reports in whole lines, which also read well in a CI log.
type progressReader struct {
	source io.Reader
	cmd    *cobra.Command
	sent   int
	told   time.Time
}

func (p *progressReader) Read(into []byte) (int, error) {
	n, err := p.source.Read(into)
	p.sent += n
	if errors.Is(err, io.EOF) || time.Since(p.told) > time.Second {
		p.cmd.PrintErrf("Sent %s\n", humanize.IBytes(uint64(p.sent)))
		p.told = time.Now()
	}
	return n, err
}
