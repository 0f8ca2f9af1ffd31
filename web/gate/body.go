package gate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
)

// The limits on a JSON request.
const (
	MaxBody    = 4 << 20
	MaxNesting = 32
	bodyTime   = time.Minute
)

// LimitJSON is middleware that refuses a body that is too large, too deep or too slow before anything parses it.
func (g *Gate) LimitJSON(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		body, err := readBody(c)
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return g.Refuse(r, http.StatusRequestEntityTooLarge,
				fmt.Sprintf("The request is larger than %d MiB. Put large input in a file in the workspace.", MaxBody>>20))
		} else if err != nil {
			return g.Refuse(r, http.StatusBadRequest, fmt.Sprintf("The request could not be read: %v.", err))
		}
		if nestsTooDeep(body) {
			return g.Refuse(r, http.StatusBadRequest, fmt.Sprintf("The request's JSON nests more than %d levels deep.", MaxNesting))
		}
		// Some Windows editors start a file with a byte order mark.
		r.Body = io.NopCloser(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
		return next(c)
	}
}

func readBody(c echo.Context) ([]byte, error) {
	if c.Request().ContentLength > MaxBody {
		return nil, &http.MaxBytesError{Limit: MaxBody}
	}
	connection := http.NewResponseController(c.Response())
	if err := connection.SetReadDeadline(time.Now().Add(bodyTime)); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.Response().Writer, c.Request().Body, MaxBody))
	if err != nil {
		return nil, err
	}
	return body, connection.SetReadDeadline(time.Time{})
}

func nestsTooDeep(body []byte) bool {
	depth, inString := 0, false
	for i := 0; i < len(body) && depth <= MaxNesting; i++ {
		switch char := body[i]; {
		case char == '"':
			inString = !inString
		case inString && char == '\\':
			i++
		case inString:
		case char == '{' || char == '[':
			depth++
		case char == '}' || char == ']':
			depth--
		}
	}
	return depth > MaxNesting
}
