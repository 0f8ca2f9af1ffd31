package dashboard

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"log/slog"
	"mime"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/fault"
)

//go:embed templates static
var files embed.FS

// pages holds each page with the templates that all share, whose names start with "shared".
var pages = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(formats).ParseFS(files, "templates/shared_*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is valid
	parsed := map[string]*template.Template{}
	for _, name := range names {
		if page := strings.TrimSuffix(path.Base(name), ".html"); !strings.HasPrefix(page, "shared") {
			parsed[page] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
		}
	}
	return parsed
})

// staticVersion is part of each static file's address, so that browsers may keep the file for good.
var staticVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(files, "static/*") // the pattern is valid
	for _, name := range names {
		content, _ := files.ReadFile(name) // it is embedded
		sum.Write(content)
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
})

func serveStatic(c echo.Context) error {
	c.Response().Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	return echo.StaticFileHandler(path.Join("static", path.Base(c.Param("*"))), files)(c)
}

// frame is what surrounds every page.
type frame struct {
	Template, Title, Tab string
	Live                 live // zero for a page that does not update itself
	status               int

	Visitor       visitor
	Notice        string
	StaticVersion string
}

// notices are what a page says after a redirect, by the parameter "after". No text comes from the address itself.
var notices = map[string]string{
	"delete":   "The trace has been deleted. Its sessions stay in the history.",
	"deletes":  "The traces have been deleted. Their sessions stay in the history.",
	"nothing":  "Tick the traces to delete first.",
	"diagnose": "The diagnosis is still running. Its session will appear here, or its error in the audit log.",

	"end":             "The process ends here, so no step goes further.",
	"no-history":      "The program starts here, so no step goes further back.",
	"signal-received": "A signal arrived here, before the step was over.",
	"interrupted":     "That step takes too long, so it was stopped here.",
	"exec":            "The process has just started another program.",
}

func render[T any](c echo.Context, around frame, content T) error {
	around.Visitor, around.Notice, around.StaticVersion = visitorOf(c), notices[c.QueryParam("after")], staticVersion()
	var out bytes.Buffer
	if err := pages()[around.Template].ExecuteTemplate(&out, "layout", struct {
		Frame frame
		Page  T
	}{around, content}); err != nil {
		return err
	}
	return c.HTMLBlob(cmp.Or(around.status, http.StatusOK), out.Bytes())
}

var statusOf = map[fault.Code]int{
	fault.Invalid: http.StatusBadRequest, fault.NotFound: http.StatusNotFound, fault.Conflict: http.StatusConflict,
	fault.Limit: http.StatusRequestEntityTooLarge, fault.Unavailable: http.StatusServiceUnavailable,
	fault.Internal: http.StatusInternalServerError,
}

type errorPage struct {
	Message string
	Draft   string // a note that was not saved
}

// showErrors is middleware that makes a page of a failure.
func showErrors(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		c.Response().Header().Set("Cache-Control", "no-store")
		err := next(c)
		if err == nil || c.Response().Committed || c.Request().Context().Err() != nil {
			return err
		}
		status, message := statusOf[fault.CodeOf(err)], err.Error()
		if refusal, ok := errors.AsType[*echo.HTTPError](err); ok {
			status, message = refusal.Code, fmt.Sprint(refusal.Message)
		}
		switch status {
		case http.StatusUnauthorized:
			c.Response().Header().Set("WWW-Authenticate", `Bearer realm="rrscope"`)
			return askToSignIn(c, status, message)
		case http.StatusTooManyRequests:
			c.Response().Header().Set("Retry-After", "60")
			return askToSignIn(c, status, message)
		case http.StatusInternalServerError:
			slog.Error("a page failed", "path", c.Request().URL.Path, "error", err)
		}
		return render(c, frame{Template: "error", Title: http.StatusText(status), status: status},
			errorPage{message, c.Request().PostForm.Get("text")})
	}
}

func offerDownload(c echo.Context, name string) {
	c.Response().Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}
