package dashboard

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/gate"
)

const (
	signInLife = 30 * 24 * time.Hour
	maxForm    = 1 << 20
	formTime   = time.Minute
	visitorKey = "visitor"
)

// A ticket is the random value of a sign-in cookie.
//
// Browsers send a cookie to every port of a host, so it must not be the token itself. The
// database holds the token sealed with the ticket, and neither is of use without the other.
// Each request checks that token again, so revoking it ends its sign-ins.
type ticket string

func (t ticket) derive(purpose string) []byte {
	sum := sha256.Sum256([]byte(purpose + ":" + string(t)))
	return sum[:]
}

func (t ticket) hash() []byte      { return t.derive("row") }
func (t ticket) formToken() string { return hex.EncodeToString(t.derive("form")) }

func (t ticket) seal() cipher.AEAD {
	block, _ := aes.NewCipher(t.derive("seal")) // the key has a valid size
	seal, _ := cipher.NewGCMWithRandomNonce(block)
	return seal
}

// visitor is whoever made a request.
type visitor struct {
	Name      string // of their token
	FormToken string // empty if they came with a bearer header
}

func visitorOf(c echo.Context) visitor {
	found, _ := c.Get(visitorKey).(visitor)
	return found
}

// cookie has a name of its own for each service, so that two on one host do not sign each other out.
func (d *dashboard) cookie(value ticket, life time.Duration) *http.Cookie {
	sum := sha256.Sum256([]byte(d.PublicURL))
	return &http.Cookie{
		Name: "rrscope_" + hex.EncodeToString(sum[:4]), Value: string(value), Path: "/", MaxAge: int(life.Seconds()),
		// Lax, so that a link to a moment opens from a chat or a bug tracker.
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(d.PublicURL, "https:"),
	}
}

func (d *dashboard) ticketOf(r *http.Request) ticket {
	cookie, err := r.Cookie(d.cookie("", 0).Name)
	if err != nil {
		return ""
	}
	return ticket(cookie.Value)
}

// secretOf returns the token that a request carries or has signed in with, or "".
func (d *dashboard) secretOf(r *http.Request) (string, error) {
	if bearer := gate.Bearer(r); bearer != "" {
		return bearer, nil
	}
	held := d.ticketOf(r)
	sealed, err := d.App.Store.SignIn(context.WithoutCancel(r.Context()), held.hash())
	if errors.Is(err, store.ErrNotFound) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	secret, err := held.seal().Open(nil, nil, sealed, nil)
	return string(secret), err
}

// checkForm is middleware that refuses a form from another origin, or one that is too large or too slow.
func (d *dashboard) checkForm(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if r.Method != http.MethodPost {
			return next(c)
		}
		if d.origins.Check(r) != nil {
			return d.Gate.Refuse(r, http.StatusForbidden, "The form was sent from another site.")
		}
		connection := http.NewResponseController(c.Response())
		r.Body = http.MaxBytesReader(c.Response().Writer, r.Body, maxForm)
		err := errors.Join(connection.SetReadDeadline(time.Now().Add(formTime)), r.ParseForm())
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return d.Gate.Refuse(r, http.StatusRequestEntityTooLarge, "The form is larger than 1 MiB. Go back and shorten it.")
		} else if err != nil {
			return d.Gate.Refuse(r, http.StatusBadRequest, "The form could not be read. Go back and send it again.")
		}
		if err := connection.SetReadDeadline(time.Time{}); err != nil {
			return err
		}
		return next(c)
	}
}

const signInFirst = "Sign in to see this page."

// requireSignIn is middleware that needs a bearer token, or the cookie and, with a form, its form token.
func (d *dashboard) requireSignIn(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		secret, err := d.secretOf(r)
		if err != nil {
			return err
		} else if secret == "" {
			return d.Gate.Refuse(r, http.StatusUnauthorized, signInFirst)
		}
		var who visitor
		if who.Name, err = d.Gate.Verify(r, secret); err != nil {
			return err
		}
		if gate.Bearer(r) == "" {
			who.FormToken = d.ticketOf(r).formToken()
		}
		r = r.WithContext(caller.WithName(r.Context(), who.Name))
		c.SetRequest(r)
		c.Set(visitorKey, who)
		if r.Method == http.MethodPost && who.FormToken != "" &&
			subtle.ConstantTimeCompare([]byte(r.PostForm.Get("csrf")), []byte(who.FormToken)) != 1 {
			return d.Gate.Refuse(r, http.StatusForbidden, "The form is from an earlier sign-in, or from another site. Reload its page and send it again.")
		}
		return next(c)
	}
}

type signInPage struct{ Problem, Next, Draft string }

func askToSignIn(c echo.Context, status int, problem string) error {
	r := c.Request()
	form := signInPage{Next: r.FormValue("next"), Draft: r.PostForm.Get("text")}
	if r.Method == http.MethodGet && r.URL.Path != "/signin" {
		form.Next = r.URL.RequestURI()
	}
	if problem != signInFirst {
		form.Problem = problem
	}
	return render(c, frame{Template: "signin", Title: "Sign in", status: status}, form)
}

// signIn serves both the form and the link that the first start prints.
func (d *dashboard) signIn(c echo.Context) error {
	r, started := c.Request(), time.Now()
	secret := strings.TrimSpace(r.FormValue("token"))
	if secret == "" {
		return askToSignIn(c, http.StatusOK, "")
	}
	name, err := d.Gate.Verify(r, secret)
	if err != nil {
		return err
	}
	issued := ticket(rand.Text())
	err = d.App.Store.AddSignIn(r.Context(), issued.hash(), issued.seal().Seal(nil, nil, []byte(secret), nil), started.Add(signInLife))
	call := callAs(c, "sign_in", map[string]string{})
	call.Token = name
	if _, err := d.Calls.Record(r.Context(), call, started, json.RawMessage("{}"), err); err != nil {
		return err
	}
	c.SetCookie(d.cookie(issued, signInLife))
	return c.Redirect(http.StatusSeeOther, localPath(r.FormValue("next")))
}

// localPath returns a path on this service, or the front page for anything that could lead elsewhere.
func localPath(path string) string {
	if _, err := url.ParseRequestURI(path); err != nil || path[0] != '/' || strings.HasPrefix(path, "//") || strings.Contains(path, `\`) {
		return "/"
	}
	return path
}

func (d *dashboard) signOut(c echo.Context) error {
	if err := d.App.Store.DeleteSignIn(c.Request().Context(), d.ticketOf(c.Request()).hash()); err != nil {
		return err
	}
	c.SetCookie(d.cookie("", -time.Second))
	return c.Redirect(http.StatusSeeOther, "/signin")
}
