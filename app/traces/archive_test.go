package traces

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
)

// tarOf archives the files of dir under prefix, and then some empty entries.
func tarOf(t *testing.T, dir, prefix string, extra ...tar.Header) []byte {
	t.Helper()
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	check(t, archive.WriteHeader(&tar.Header{Name: prefix + "/", Typeflag: tar.TypeDir}))
	for _, file := range must(os.ReadDir(dir)) {
		data := must(os.ReadFile(filepath.Join(dir, file.Name())))
		check(t, archive.WriteHeader(&tar.Header{Name: path.Join(prefix, file.Name()), Size: int64(len(data))}))
		must(archive.Write(data))
	}
	for _, header := range extra {
		check(t, archive.WriteHeader(&header))
	}
	_ = archive.Close() // an extra entry may claim more than it holds
	return out.Bytes()
}

func TestATraceSurvivesADownloadAndAnUpload(t *testing.T) {
	here, there := newLibrary(t), newLibrary(t)
	_, original := record(t, here, RecordRequest{Command: []string{"sh", "-c", "echo waiting; exec sleep 60"}, Timeout: 1})
	var gzipped bytes.Buffer
	check(t, here.Export(t.Context(), original.Name, &gzipped))
	plain := tarOf(t, original.Path, ".", tar.Header{Name: "._version"}, tar.Header{Name: "notes/README"})
	for name, archive := range map[string][]byte{"gzip": gzipped.Bytes(), "tar": plain, "zstd": must(zstd.NewWriter(nil)).EncodeAll(plain, nil)} {
		copied, err := there.Import(t.Context(), name, bytes.NewReader(archive))
		check(t, err)
		if copied.ID != original.ID || copied.Counter != original.Counter || copied.CutOffEvent != original.CutOffEvent || copied.Size() != original.Size() {
			t.Errorf("%s: %+v", name, copied)
		}
	}
	check(t, there.Verify(t.Context(), must(there.Find("zstd"))))
	_, err := there.Import(t.Context(), "TAR", bytes.NewReader(plain))
	wantFault(t, err, fault.Conflict, `already a trace named "tar"`)
}

func TestBadArchivesAreRefusedAndLeaveNothing(t *testing.T) {
	source, l := newLibrary(t), newLibrary(t, func(c *config.Config) { c.MaxTraceBytes = 16 << 20 })
	_, trace := record(t, source, shell(":"))
	with := func(header tar.Header) []byte { return tarOf(t, trace.Path, "t", header) }
	whole := tarOf(t, trace.Path, "t")
	var gzipped bytes.Buffer
	check(t, source.Export(t.Context(), "", &gzipped))
	badChecksum := slices.Clone(gzipped.Bytes())
	badChecksum[len(badChecksum)-6]++
	refuse := func(archive io.Reader, want string) {
		t.Helper()
		_, err := l.Import(t.Context(), "", archive)
		if fault.CodeOf(err) == fault.Internal || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		wantNothingLeft(t, l)
	}
	for _, c := range []struct {
		archive []byte
		want    string
	}{
		{with(tar.Header{Name: "t/../../escaped"}), "points outside"},
		{with(tar.Header{Name: filepath.Join(l.cfg.Workspace, "escaped")}), "points outside"},
		{with(tar.Header{Name: "t/mmap_x", Typeflag: tar.TypeSymlink, Linkname: "../../rrscope.db"}), "is a link"},
		{with(tar.Header{Name: "t/mmap_x", Typeflag: tar.TypeLink, Linkname: "t/data"}), "is a link"},
		{with(tar.Header{Name: "t/mmap_x", Typeflag: tar.TypeChar}), "device"},
		{with(tar.Header{Name: "t/mmap_x", Typeflag: tar.TypeFifo}), "special file"},
		{with(tar.Header{Name: "t/padding", Size: 1 << 40}), "limit of 16 MiB"},
		{with(tar.Header{Name: "t/version"}), "appears twice"},
		{with(tar.Header{Name: "other/version"}), "only one trace"},
		{tarOf(t, "testdata", "t"), "not an rr trace"},
		{nil, "not an rr trace"},
		{bytes.Repeat([]byte("PK zip "), 100), "not a whole tar"},
		{whole[:len(whole)/2], "not a whole tar"},
		{badChecksum, "checksum"},
	} {
		refuse(bytes.NewReader(c.archive), c.want)
	}
	refuse(io.MultiReader(bytes.NewReader(whole[:9000]), iotest.ErrReader(io.ErrClosedPipe)), "closed pipe")

	check(t, os.Remove(must(filepath.Glob(filepath.Join(trace.Path, "mmap_*libc.so*")))[0]))
	refuse(bytes.NewReader(tarOf(t, trace.Path, "t")), "libc.so.6 is missing")
}
