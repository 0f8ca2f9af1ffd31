package runners

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/rrscope/rrscope/app/internal/roots"
)

const (
	// GoCacheMountPoint is where a native command sees a GoCache's Dir, read-only.
	GoCacheMountPoint = "/run/rrscope/go-objects"

	maxGoObject = 512 << 20
	// As in Go's own cache.
	keepUnused = 5 * 24 * time.Hour
)

// GoCache is a build cache that speaks Go's GOCACHEPROG protocol. What it lacks, it takes from
// the user's own cache, so that even the first build compiles only what the user's would.
//
// That cache holds the user's other projects too, so no sandbox sees it. An entry's key is a
// hash of all its sources, and a build can get only what it could have made itself.
type GoCache struct {
	Dir  string
	Host string // the real path of the user's cache, or ""
}

type cacheRequest struct {
	ID                 int64
	Command            string
	ActionID, OutputID []byte
	BodySize           int64
}

type cacheReply struct {
	ID            int64
	Err           string   `json:",omitempty"`
	KnownCommands []string `json:",omitempty"`
	Miss          bool     `json:",omitempty"`
	OutputID      []byte   `json:",omitempty"`
	Size          int64    `json:",omitempty"`
	DiskPath      string   `json:",omitempty"`
}

func (c GoCache) serve(conn *net.UnixConn) {
	limited := &io.LimitedReader{R: conn}
	in, out := json.NewDecoder(limited), json.NewEncoder(conn)
	for reply := (cacheReply{KnownCommands: []string{"get", "put"}}); out.Encode(reply) == nil; {
		var request cacheRequest
		var body []byte
		limited.N = maxGoObject
		err := in.Decode(&request)
		if err == nil && request.BodySize > 0 {
			err = in.Decode(&body)
		}
		if err != nil || len(request.ActionID) != sha256.Size {
			return
		}
		if request.Command == "put" {
			reply = c.put(request.ActionID, body)
		} else {
			reply = c.get(request.ActionID)
		}
		reply.ID = request.ID
	}
}

// The files are named as Go names them: an action's, which holds the hash of its output, and that output's.
func actionFile(id []byte) string { return fmt.Sprintf("%x/%x-a", id[:1], id) }
func outputFile(id []byte) string { return fmt.Sprintf("%x/%x-d", id[:1], id) }

func (c GoCache) get(action []byte) cacheReply {
	if output := outputOf(c.Dir, action); output != nil {
		if info, err := os.Stat(filepath.Join(c.Dir, outputFile(output))); err == nil {
			c.touch(info, actionFile(action), outputFile(output))
			return cacheReply{OutputID: output, Size: info.Size(), DiskPath: filepath.Join(GoCacheMountPoint, outputFile(output))}
		}
	}
	if output := outputOf(c.Host, action); output != nil {
		body, err := readIn(c.Host, outputFile(output), maxGoObject)
		if sum := sha256.Sum256(body); err == nil && bytes.Equal(sum[:], output) {
			return c.put(action, body)
		}
	}
	return cacheReply{Miss: true}
}

func (c GoCache) touch(info os.FileInfo, names ...string) {
	for _, name := range names {
		if time.Since(info.ModTime()) > time.Hour {
			_ = os.Chtimes(filepath.Join(c.Dir, name), time.Time{}, time.Now()) // at worst it is built again
		}
	}
}

func outputOf(dir string, action []byte) (output []byte) {
	entry, err := readIn(dir, actionFile(action), 1000)
	if err == nil {
		_, err = fmt.Sscanf(string(entry), "v1 %x %x", new([]byte), &output)
	}
	if err != nil || len(output) != sha256.Size {
		return nil
	}
	return output
}

func readIn(dir, name string, limit int64) ([]byte, error) {
	if dir == "" {
		return nil, os.ErrNotExist
	}
	file, err := roots.OpenExactly(filepath.Join(dir, name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

func (c GoCache) put(action, body []byte) cacheReply {
	sum := sha256.Sum256(body)
	output := sum[:]
	if err := errors.Join(c.write(outputFile(output), body), c.write(actionFile(action), fmt.Appendf(nil, "v1 %x %x\n", action, output))); err != nil {
		return cacheReply{Err: err.Error()}
	}
	return cacheReply{OutputID: output, Size: int64(len(body)), DiskPath: filepath.Join(GoCacheMountPoint, outputFile(output))}
}

// write never shows another build half of a file.
func (c GoCache) write(name string, data []byte) error {
	path := filepath.Join(c.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}

// Trim deletes what no build has used for some days.
func (c GoCache) Trim(now time.Time) {
	_ = filepath.Walk(c.Dir, func(path string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() && now.Sub(info.ModTime()) > keepUnused {
			_ = os.Remove(path) // the next trim tries again
		}
		return nil
	})
}
