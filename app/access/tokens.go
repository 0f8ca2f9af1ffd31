// Package access decides who may call, and keeps secrets out of the record.
package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"regexp"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/store"
)

// The names of the tokens that the operator does not name.
const (
	FirstToken = "default"     // made by the first start
	FixedToken = "environment" // given in RRSCOPE_TOKEN
)

// ErrBadToken means that a secret is not that of a token in use.
var ErrBadToken = errors.New("the token is wrong or has been revoked")

var validName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN ._@-]{0,63}$`)

// Tokens are named secrets. Only their hashes are stored.
type Tokens struct {
	store *store.Store
	fixed []byte
}

// NewTokens returns the stored tokens together with fixed, a secret that is never stored and may be empty.
func NewTokens(db *store.Store, fixed string) *Tokens {
	tokens := &Tokens{store: db}
	if strings.TrimSpace(fixed) != "" {
		tokens.fixed = hash(fixed)
	}
	return tokens
}

// A stored secret is random and long, so a slow hash would add nothing.
func hash(secret string) []byte {
	sum := sha256.Sum256([]byte(strings.TrimSpace(secret)))
	return sum[:]
}

// Create makes a token and returns its secret, which cannot be read again.
func (t *Tokens) Create(ctx context.Context, name string) (string, error) {
	name = strings.TrimSpace(name)
	if !validName.MatchString(name) {
		return "", fault.New(fault.Invalid, "%q cannot name a token.", name).
			Then("Use up to 64 letters, digits, spaces and . _ @ -, starting with a letter or digit.")
	}
	if strings.EqualFold(name, FixedToken) {
		return "", fault.New(fault.Invalid, "The name %q is kept for RRSCOPE_TOKEN.", name).Then("Choose another.")
	}
	secret := "rrs_" + strings.ToLower(rand.Text())
	err := t.store.AddToken(ctx, name, hash(secret))
	if errors.Is(err, store.ErrTokenExists) {
		return "", fault.New(fault.Conflict, "A token named %q exists.", name).Then("Revoke it or choose another name.")
	}
	return secret, err
}

// CreateFirst makes a token if there has never been a way in. Otherwise it returns "".
func (t *Tokens) CreateFirst(ctx context.Context) (string, error) {
	stored, err := t.store.Tokens(ctx)
	if err != nil || len(stored) > 0 || t.fixed != nil {
		return "", err
	}
	return t.Create(ctx, FirstToken)
}

// Revoke ends the use of a token, from the next request on.
func (t *Tokens) Revoke(ctx context.Context, name string) error {
	err := t.store.RevokeToken(ctx, strings.TrimSpace(name))
	if errors.Is(err, store.ErrNotFound) {
		return fault.New(fault.NotFound, "No token in use is named %q.", name).Then("`rrscope token list` shows the names.")
	}
	return err
}

// Name returns the name of the token that has the secret, or ErrBadToken. What was copied along with the secret does no harm.
func (t *Tokens) Name(ctx context.Context, secret string) (string, error) {
	for _, sum := range [][]byte{hash(secret), hash(unwrap(secret))} {
		if subtle.ConstantTimeCompare(sum, t.fixed) == 1 {
			return FixedToken, nil
		}
		if token, err := t.store.TokenByHash(context.WithoutCancel(ctx), sum); !errors.Is(err, store.ErrNotFound) {
			return token.Name, err
		}
	}
	return "", ErrBadToken
}

// RevokedName returns the name that a revoked token with the secret had, or "".
func (t *Tokens) RevokedName(ctx context.Context, secret string) string {
	token, _ := t.store.RevokedToken(context.WithoutCancel(ctx), hash(unwrap(secret))) // the refusal is then logged with no name
	return token.Name
}
