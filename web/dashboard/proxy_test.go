package dashboard_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rrscope/rrscope/web/webtest"
)

// publicHost exists nowhere. The browser is told that it is on loopback.
const publicHost = "rrscope.test"

const nginxConfig = `daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server { listen %s ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem; %s }
}`

// startNginx takes over the listener's port with the manual's own lines, and returns the path of its certificate.
func startNginx(t *testing.T, listener *net.TCPListener, service string) string {
	manual, err := os.ReadFile("../../docs/security.md")
	must(t, err)
	snippet := strings.ReplaceAll(string(regexp.MustCompile("(?s)```nginx\n(.*?)```").FindSubmatch(manual)[1]), "http://127.0.0.1:8000", service)
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	dir := t.TempDir()
	for name, content := range map[string][]byte{
		"cert.pem":   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
		"key.pem":    pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"nginx.conf": fmt.Appendf(nil, nginxConfig, listener.Addr(), snippet),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	nginx := exec.CommandContext(t.Context(), "/usr/sbin/nginx", "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	nginx.Stderr = t.Output()
	must(t, listener.Close())
	must(t, nginx.Start())
	t.Cleanup(func() { _ = nginx.Wait() }) // the test's end kills it
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(dir, "nginx.pid")); err == nil { // written once it listens
			break
		} else if time.Now().After(deadline) {
			t.Fatal("nginx did not start")
		}
	}
	return filepath.Join(dir, "cert.pem")
}

func TestBehindATLSProxy(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	direct := "https://" + listener.Addr().String()
	public := strings.Replace(direct, "127.0.0.1", publicHost, 1)
	s := webtest.Start(t, func(s *webtest.Settings) { s.PublicURL = public })
	certificate := startNginx(t, listener, s.URL)
	rrscope := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), webtest.Binary(t), args...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "SSL_CERT_FILE=" + certificate, "RRSCOPE_URL=" + direct, "RRSCOPE_TOKEN=" + s.Token}
		out, _ := cmd.CombinedOutput() // diagnose ends with 1
		return string(out)
	}

	recordCrash(t, s, "original")
	_, archive := s.Request(t, "GET", "/api/traces/original", nil)
	file := filepath.Join(t.TempDir(), "pushed.tar.gz")
	must(t, os.WriteFile(file, []byte(archive.Text), 0o600))
	if out := rrscope("push", file); len(archive.Text) <= 1<<20 || !strings.Contains(out, "Uploaded") {
		t.Fatalf("an upload of %d bytes, which must be past nginx's own limit:\n%s", len(archive.Text), out)
	}
	out := rrscope("diagnose", "pushed")
	_, id, linked := strings.Cut(strings.TrimSpace(out), "Session: "+public+"/sessions/")
	if !linked {
		t.Fatal(out)
	}
	if out := rrscope("gdb", id, "--", "-nx", "-batch", "-ex", "moment"); !strings.Contains(out, public+"/sessions/"+id+"/moments/") {
		t.Errorf("gdb's WebSocket did not pass:\n%s", out)
	}

	b := openBrowser(t, chromedp.IgnoreCertErrors, chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP "+publicHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	complaints := b.watchConsole()
	b.open(public + "/sessions/" + id)
	b.follow(func() { b.typeIn("[name=token]", `RRSCOPE_TOKEN="`+s.Token+`"`+kb.Enter) })
	b.see(".live", "Live")
	s.Call(t, "print", webtest.Args{"session_id": id, "expression": "40 + 2"})
	b.see(".calls summary", "Printed", "42")
	b.typeIn(".compose textarea", "Through the proxy.")
	b.press(".compose button")
	b.see("#notes", "Through the proxy.")
	b.press("#failure .spot")
	b.await(`location.origin == %q && document.querySelector("[data-copy^='" + location.origin + location.pathname + "']")`, public)
	if report := s.Call(t, "report", webtest.Args{"session_id": id}).Str("markdown"); !strings.Contains(report, "("+b.address()+")") {
		t.Errorf("the report does not link to %s:\n%s", b.address(), report)
	}
	b.open(public + "/connect")
	b.see(".client", public+"/mcp")
	b.press(".top form button")
	b.see(".signin")
	if found := complaints(); len(found) > 0 {
		t.Errorf("the browser complained: %q", found)
	}
}
