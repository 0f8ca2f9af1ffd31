package dashboard_test

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/access"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/webtest"
)

// visitor makes requests with a cookie, and follows no redirect.
type visitor struct {
	t      *testing.T
	url    string
	cookie *http.Cookie
}

func (v visitor) start(method, path string, form url.Values, headers ...string) *http.Response {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.url+path, strings.NewReader(form.Encode()))
	must(v.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if request.Close = true; v.cookie != nil {
		request.AddCookie(v.cookie)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	must(v.t, err)
	return response
}

func (v visitor) expect(status int, method, path string, form url.Values, headers ...string) (string, *http.Response) {
	v.t.Helper()
	response := v.start(method, path, form, headers...)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if must(v.t, err); response.StatusCode != status {
		v.t.Fatalf("%s %s: got %d, want %d\n%s", method, path, response.StatusCode, status, body)
	}
	return string(body), response
}

func (v visitor) get(path string) string {
	v.t.Helper()
	body, _ := v.expect(http.StatusOK, "GET", path, nil)
	return body
}

func signIn(t *testing.T, s *webtest.Service, token string) visitor {
	v := visitor{t: t, url: s.URL}
	_, response := v.expect(http.StatusSeeOther, "GET", "/signin?token="+token, nil)
	v.cookie = response.Cookies()[0]
	return v
}

func findAll(pattern, page string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(page, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

func (v visitor) formToken() string { return findAll(`name="csrf" value="(\w+)"`, v.get("/"))[0] }

// addSession stores a session whose trace is long gone.
func addSession(t *testing.T, s *webtest.Service, id, program string, active time.Time) {
	at := moment.Moment{Trace: moment.Tag("gone"), Tid: 7, Event: 20}.String()
	must(t, s.App.Store.AddSession(t.Context(), store.Session{
		ID: id, Owner: "ci", TraceID: "gone", TraceName: "gone", Program: program, Outline: "{}", Moment: at, State: "{}", ActiveAt: active,
	}))
}

func TestEveryPageNeedsAToken(t *testing.T) {
	s := webtest.Start(t)
	stranger := visitor{t: t, url: s.URL}
	for _, route := range []string{
		"GET /", "GET /connect", "GET /events", "GET /sessions/a", "GET /sessions/a/moments/b", "GET /sessions/a/report.md",
		"POST /sessions/a/notes", "POST /sessions/a/close", "GET /traces", "GET /traces/a", "POST /traces/a/diagnose",
		"GET /traces/a/delete", "POST /traces/a/delete", "GET /audit", "GET /audit.jsonl", "GET /audit/1", "GET /host",
		"GET /delete", "POST /delete", "GET /sessions/a/close", "GET /sessions/a/notes/1", "POST /sessions/a/notes/1",
		"POST /sessions/a/notes/1/delete", "GET /host/checks", "POST /signout",
		"POST /inspect/steps/next", "POST /inspect/value", "POST /ask/calls", "GET /waiting/1", "POST /waiting/1/stop",
	} {
		method, path, _ := strings.Cut(route, " ")
		_, response := stranger.expect(http.StatusUnauthorized, method, path, nil)
		if policy := response.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", route, policy)
		}
	}
	stranger.expect(http.StatusOK, "GET", "/host", nil, "Authorization", "Bearer "+s.Token)
	signIn(t, s, s.Token).expect(http.StatusUnauthorized, "GET", "/api/sessions", nil)
}

func TestSigningIn(t *testing.T) {
	s := webtest.Start(t, func(s *webtest.Settings) { s.PublicURL = "https://debug.test" })
	if c := signIn(t, s, s.Token).cookie; !c.HttpOnly || !c.Secure || c.SameSite != http.SameSiteLaxMode || strings.Contains(c.Value, s.Token) {
		t.Errorf("the cookie is %v", c)
	}
	stranger := visitor{t: t, url: s.URL}
	for _, pasted := range []string{
		s.Token + "\r\n", "Authorization: Bearer " + s.Token, s.URL + "/signin?token=" + s.Token,
		`"` + s.Token + `"`, "“" + s.Token + "”", "RRSCOPE_TOKEN=" + s.Token, "export RRSCOPE_TOKEN='" + s.Token + "'", `"RRSCOPE_TOKEN": "` + s.Token + `",`,
		"  Token      " + s.Token + "  " + access.ShownOnce, `claude mcp add x --header "Authorization: Bearer ` + s.Token + `"`,
	} {
		stranger.expect(http.StatusSeeOther, "POST", "/signin", url.Values{"token": {pasted}})
	}
	stranger.expect(http.StatusOK, "GET", "/api/traces", nil, "Authorization", `Bearer "`+s.Token+`"`)
	stranger.expect(http.StatusUnauthorized, "POST", "/signin", url.Values{"token": {`RRSCOPE_TOKEN=""`}})
	for next, want := range map[string]string{
		"/audit?tool=print": "/audit?tool=print", "": "/", "//other.test": "/", `/\other.test`: "/", "/\t/other.test": "/", "https://other.test": "/",
	} {
		_, response := stranger.expect(http.StatusSeeOther, "POST", "/signin", url.Values{"token": {s.Token}, "next": {next}})
		if got := response.Header.Get("Location"); got != want {
			t.Errorf("next=%q led to %q", next, got)
		}
	}
}

func TestSigningOutOrRevokingEndsASignIn(t *testing.T) {
	s := webtest.Start(t)
	leaver := signIn(t, s, s.Token)
	leaver.expect(http.StatusSeeOther, "POST", "/signout", url.Values{"csrf": {leaver.formToken()}})
	leaver.expect(http.StatusUnauthorized, "GET", "/", nil)

	tokens := access.NewTokens(s.App.Store, "")
	secret, err := tokens.Create(t.Context(), "ci")
	must(t, err)
	revoked := signIn(t, s, secret)
	response := revoked.start("GET", "/events", nil)
	defer response.Body.Close()
	events := bufio.NewReader(response.Body)
	_, err = events.ReadString('\n')
	must(t, err)
	must(t, tokens.Revoke(t.Context(), "ci"))
	revoked.expect(http.StatusUnauthorized, "GET", "/", nil)
	if rest, err := io.ReadAll(events); err != nil || strings.Count(string(rest), "data:") != 1 {
		t.Errorf("after the revocation, the stream gave %q and %v", rest, err)
	}
	var log []string
	for line := range strings.Lines(signIn(t, s, s.Token).get("/audit.jsonl")) {
		if row := webtest.Parse(line); row.Str("token") == "ci" || row.Str("arguments.name") == "ci" {
			log = append(log, row.Str("tool")+":"+row.Str("outcome"))
		}
	}
	if got := strings.Join(log, " "); got != "token_create:ok sign_in:ok token_revoke:ok :refused" {
		t.Errorf("the token's life reads %q", got)
	}
}

func TestFormsNeedTheirOwnPage(t *testing.T) {
	s := webtest.Start(t)
	addSession(t, s, "a", "./a", time.Now())
	v, other := signIn(t, s, s.Token), signIn(t, s, s.Token)
	own := url.Values{"csrf": {v.formToken()}}
	v.expect(http.StatusForbidden, "POST", "/sessions/a/close", nil)
	v.expect(http.StatusForbidden, "POST", "/sessions/a/close", url.Values{"csrf": {other.formToken()}})
	v.expect(http.StatusForbidden, "POST", "/sessions/a/close", own, "Origin", "http://localhost:1")
	v.expect(http.StatusForbidden, "POST", "/signin", url.Values{"token": {s.Token}}, "Sec-Fetch-Site", "same-site")
	if page, _ := v.expect(http.StatusForbidden, "POST", "/sessions/a/notes", url.Values{"text": {"a long thought"}}); !strings.Contains(page, "a long thought") {
		t.Error("a refused note was lost")
	}
	if row, _ := s.App.Store.Session(t.Context(), "a"); row.Closed {
		t.Fatal("a refused form closed the session")
	}
	v.expect(http.StatusSeeOther, "POST", "/sessions/a/close", own, "Origin", s.URL)
	rows, err := s.Audit.Rows(t.Context(), store.AuditFilter{Tool: "session_close"})
	if must(t, err); len(rows) != 1 || rows[0].Token != access.FixedToken || rows[0].Client != "dashboard" || rows[0].Outcome != store.OK {
		t.Errorf("the audit log has %+v", rows)
	}
}

func TestBadAddressesSayWhatIsWrong(t *testing.T) {
	s := webtest.Start(t)
	addSession(t, s, "a", "./a", time.Now())
	v := signIn(t, s, s.Token)
	for _, c := range []struct {
		path   string
		status int
		says   string
	}{
		{"/sessions/b", 404, "There is no session"}, {"/sessions/a/moments/m12", 400, "is not a moment"},
		{"/sessions/a/moments/" + moment.Moment{Trace: 1, Tid: 1}.String(), 404, "another recording"},
		{"/sessions/a/moments/" + moment.Moment{Trace: moment.Tag("gone"), Tid: 7}.String() + "?frame=-1", 400, "is not the number of a frame"},
		{"/traces/none", 404, "Trace not found"}, {"/traces/none/delete", 404, "no trace named"}, {"/audit/x", 404, "has no row"},
		{"/audit?since=noon", 400, "is not a time"}, {"/audit.jsonl?outcome=fine", 400, "is not an outcome"},
		{"/?q=" + strings.Join(numbers(201), "+"), 400, "can have 200 different words"}, {"/?page=99999999999999", 200, "no more sessions"},
		{"/traces?page=-1", 200, "no traces"}, {"/sessions/a?from=99", 200, "./a"},
	} {
		if page, _ := v.expect(c.status, "GET", c.path, nil); !strings.Contains(page, c.says) {
			t.Errorf("%s does not say %q:\n%s", c.path, c.says, page)
		}
	}
}

// walk follows one kind of link to its end, and returns what each page had.
func (v visitor) walk(path, rel, pattern string) (pages [][]string) {
	for {
		page := v.get(path)
		pages = append(pages, findAll(pattern, page))
		links := findAll(`rel="`+rel+`" href="([^"#]+)`, page)
		if len(links) == 0 {
			return pages
		}
		path = links[0]
	}
}

func numbers(n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprint(i+1))
	}
	return all
}

func TestSearchAndPaging(t *testing.T) {
	s := webtest.Start(t)
	programs := map[string]string{"3": "./Éclair --size 100%", "4": "./eclair_2 a[0]^b", "5": "./eclair-2 1000"}
	for i, id := range numbers(60) {
		addSession(t, s, id, "job "+programs[id], time.Now().Add(-time.Duration(i)*time.Hour))
	}
	_, err := s.App.Store.AddNote(t.Context(), "44", store.Note{Text: "A Race in the cache"})
	must(t, err)
	_, err = s.App.Store.AddCheckpoint(t.Context(), "45", store.Checkpoint{Name: "before the flush"})
	must(t, err)
	must(t, s.App.Store.AddEvidence(t.Context(), "46", store.Evidence{
		Tool: "value_origin", Body: `{"hops": [{"function": "close_account"}], "stack": [{"function": "bystander"}]}`,
	}))
	v := signIn(t, s, s.Token)
	for search, want := range map[string][]string{
		"": numbers(60), " JOB  ci ": numbers(60), "éCLAIR": {"3"}, "e\u0301clair": {"3"}, "ECLAIR": {"4", "5"}, "100%": {"3"},
		"r_2": {"4"}, "_2 a[0]^B": {"4"}, "race job": {"44"}, "race eclair": nil, "'; --": nil, "*": nil,
		`"race in the"`: {"44"}, "“RACE  in” job": {"44"}, `"in race"`: nil, `"race`: {"44"}, "`cache`": {"44"}, "flush": {"45"}, "close_account": {"46"}, "bystander": nil,
	} {
		if got := slices.Concat(v.walk("/?q="+url.QueryEscape(search), "next", `href="/sessions/(\d+)"`)...); !slices.Equal(got, want) {
			t.Errorf("%q found %v, want %v", search, got, want)
		}
	}
}

func TestEveryCallOfALongSessionCanBeReached(t *testing.T) {
	s := webtest.Start(t)
	addSession(t, s, "a", "./a", time.Now())
	const calls = 520
	for i := range calls {
		value := strings.Repeat("x", i/500*20_000) // the last ones fill a page sooner
		must(t, s.Audit.Add(t.Context(), store.AuditRow{
			Tool: "print", SessionID: "a", Outcome: store.OK, Arguments: "{}", Reply: `{"value":"` + value + `"}`,
		}))
	}
	v := signIn(t, s, s.Token)
	const ordinal = `class="ordinal"[^>]*>(\d+)<`
	backwards := v.walk("/sessions/a", "prev", ordinal)
	slices.Reverse(backwards)
	for way, pages := range map[string][][]string{"backwards": backwards, "forwards": v.walk("/sessions/a?from=1", "next", ordinal)} {
		if got := slices.Concat(pages...); !slices.Equal(got, numbers(calls)) {
			t.Errorf("%s: %v", way, got)
		}
	}
	logged := slices.Concat(v.walk("/audit?session=a", "next", `id="call-(\d+)"`)...)
	if slices.Reverse(logged); !slices.Equal(logged, numbers(calls)) {
		t.Errorf("the audit log: %v", logged)
	}
	newer := v.walk("/audit?session=a&before=3", "prev", `id="call-(\d+)"`)
	slices.Reverse(newer)
	if logged = slices.Concat(newer...); !slices.Equal(logged, slices.Concat(v.walk("/audit?session=a", "next", `id="call-(\d+)"`)...)) {
		t.Errorf("the audit log, towards the newest: %v", logged)
	}
	if lines := strings.Count(v.get("/audit.jsonl?session=a"), "\n"); lines != calls {
		t.Errorf("the export has %d lines", lines)
	}
}

func TestTheExportFollowsTheFilters(t *testing.T) {
	s := webtest.Start(t)
	s.Call(t, "traces_list", nil)
	failure := s.CallErr(t, "print", webtest.Args{"session_id": "none", "expression": "a < b"})
	v := signIn(t, s, s.Token)
	tomorrow := time.Now().UTC().Add(24 * time.Hour).Format("2006-01-02+15:04")
	for filter, want := range map[string]string{
		"": "traces_list print sign_in", "tool=print": "print", "outcome=OK": "traces_list sign_in", "session=none": "print",
		"token=other": "", "token=environment&outcome=error": "print", "since=" + tomorrow: "", "until=2020-01-01": "",
		"since=2020-01-01T00:00&tool=sign_in&until=" + tomorrow: "sign_in",
	} {
		var tools []string
		for line := range strings.Lines(v.get("/audit.jsonl?" + filter)) {
			row := webtest.Parse(line)
			if tools = append(tools, row.Str("tool")); row.Str("tool") == "print" && (row.Str("reply") != failure || row.Str("arguments.expression") != "a < b") {
				t.Errorf("exported %s", line)
			}
		}
		if got := strings.Join(tools, " "); got != want {
			t.Errorf("%q exported %q, want %q", filter, got, want)
		}
	}
}
