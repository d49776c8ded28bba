package api

import (
	"context"
	"net/http"
	"net/url"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
)

// reply is an operation's answer.
type reply[Body any] struct {
	Status int
	Body   Body
}

// replyOf builds the body only if there is no error.
func replyOf[Body any](status int, err error, body func() Body) (*reply[Body], error) {
	if err != nil {
		return nil, err
	}
	return &reply[Body]{status, body()}, nil
}

func createdOrRepeat(created bool) int {
	if created {
		return http.StatusCreated
	}
	return http.StatusOK
}

func repeatResponse[Body any](h *handler) map[string]*huma.Response {
	schema := h.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[Body](), true, "")
	return map[string]*huma.Response{"200": {
		Description: "A repeat: the record as it stands", Content: map[string]*huma.MediaType{"application/json": {Schema: schema}},
	}}
}

// escaped is a merchant's own name in a path. Echo leaves it encoded whenever the path holds an escape such as %2F.
type escaped[Name ~string] string

func (e escaped[Name]) in(ctx context.Context) Name {
	if visitOf(ctx).pathEscaped {
		// net/http has refused a path with a bad escape.
		name, _ := url.PathUnescape(string(e))
		return Name(name)
	}
	return Name(e)
}
