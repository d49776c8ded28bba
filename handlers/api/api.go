// Package api is the merchant's JSON API. Its OpenAPI document is generated from these handlers.
package api

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"github.com/labstack/echo/v4"

	"payonce/models/account"
	"payonce/models/app"
	"payonce/models/mandate"
	"payonce/models/problem"
)

const (
	// Prefix begins the path of every operation.
	Prefix = "/v1/"
	// ReferencePath is the page that describes the API.
	ReferencePath = "/docs"

	maxBodyBytes = 64 << 10
	keyScheme    = "apiKey"
	agentScheme  = "agentToken"
)

// huma has one error model for the whole process.
func init() { huma.NewError = decodingProblem }

type handler struct {
	*app.App
	api huma.API
}

type visitKey struct{}

// visit is what every operation knows of its request.
type visit struct {
	caller account.Caller
	// mandate is set, in place of caller, on an agent's request.
	mandate     *mandate.Mandate
	pathEscaped bool
}

// Register adds the operations and /openapi.json, and returns the document.
func Register(e *echo.Echo, a *app.App) *huma.OpenAPI {
	config := huma.DefaultConfig("PayOnce merchant API", "1")
	config.Info.Description = "Order amounts are integers in fen; grants and balances are decimal strings. " +
		"Every request may be repeated unchanged without charging twice. Another merchant's record is a 404."
	config.Servers = []*huma.Server{{URL: a.Config.PublicURL}}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{keyScheme: {Type: "http", Scheme: "bearer"}, agentScheme: {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{keyScheme: {}}}
	// huma's own reference page loads from a CDN, and its hook adds a $schema field to every body.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil

	h := &handler{App: a, api: humaecho.NewV4(e, config)}
	h.api.UseMiddleware(h.authenticate)
	h.registerOrders()
	h.registerRefunds()
	h.registerBalances()
	h.registerPrices()
	h.registerUsage()
	h.registerHolds()
	h.registerBills()
	h.registerChat()
	h.registerAgreements()
	h.registerPlans()
	h.registerSubscriptions()
	h.registerTopUps()
	h.registerMandates()
	h.registerChallenges()
	h.registerEvents()
	return h.api.OpenAPI()
}

// authenticate runs before the body is read, so a stranger costs no parsing.
func (h *handler) authenticate(ctx huma.Context, next func(huma.Context)) {
	var key string
	if scheme, rest, _ := strings.Cut(ctx.Header("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		key = strings.TrimSpace(rest)
	}
	var err error
	known := visit{pathEscaped: ctx.URL().RawPath != ""}
	if strings.HasPrefix(ctx.Operation().Path, agentPrefix) {
		known.mandate, err = h.Mandates.Authenticate(ctx.Context(), key)
	} else {
		known.caller, err = h.Directory.Authenticate(ctx.Context(), key)
	}
	if err != nil {
		humaecho.UnwrapV4(ctx).Error(err)
		return
	}
	next(huma.WithValue(ctx, visitKey{}, known))
}

// writeScopes gives, by tag, the scope of the operations that are not a GET.
var writeScopes = map[string]account.Scope{
	"Orders": account.ScopeOrders, "Refunds": account.ScopeRefunds, "Usage": account.ScopeUsage,
	"Balances": account.ScopeBilling, "Prices": account.ScopeBilling, "Bills": account.ScopeBilling, "Plans": account.ScopeBilling,
	"Agreements": account.ScopeOrders, "Subscriptions": account.ScopeOrders, "Auto top-ups": account.ScopeOrders,
	"Mandates": account.ScopeOrders, "Payment challenges": account.ScopeOrders,
}

// scopeOf panics for an operation with no scope, so that none is ever served to every key.
func scopeOf(operation huma.Operation) account.Scope {
	if operation.Method == http.MethodGet {
		return account.ScopeRead
	}
	for _, tag := range operation.Tags {
		if scope, ok := writeScopes[tag]; ok {
			return scope
		}
	}
	panic(fmt.Sprintf("the API operation %q has no tag that gives it a scope", operation.OperationID))
}

func requireScope(scope account.Scope) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		if err := callerOf(ctx.Context()).Need(scope); err != nil {
			humaecho.UnwrapV4(ctx).Error(err)
			return
		}
		next(ctx)
	}
}

func visitOf(ctx context.Context) visit { return ctx.Value(visitKey{}).(visit) }

func callerOf(ctx context.Context) account.Caller { return visitOf(ctx).caller }

// register adds one operation, whose handler is given its caller and may return any error.
func register[In, Out any](h *handler, operation huma.Operation, handle func(context.Context, account.Caller, *In) (*Out, error)) {
	scope := scopeOf(operation)
	operation.Description += fmt.Sprintf(" Needs a key with the scope `%s`.", scope)
	operation.Middlewares = append(huma.Middlewares{requireScope(scope)}, operation.Middlewares...)
	serve(h, operation, func(ctx context.Context, in *In) (*Out, error) { return handle(ctx, callerOf(ctx), in) })
}

func serve[In, Out any](h *handler, operation huma.Operation, handle func(context.Context, *In) (*Out, error)) {
	operation.MaxBodyBytes = max(operation.MaxBodyBytes, maxBodyBytes)
	operation.Errors = append(operation.Errors, http.StatusUnauthorized, http.StatusForbidden, http.StatusServiceUnavailable)
	huma.Register(h.api, operation, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, in)
		if err == nil {
			return out, nil
		}
		document := newProblem(err)
		if document.Code == problem.Unavailable {
			h.Config.Log.Error("API request failed", "operation", operation.OperationID, "error", err)
		}
		return nil, document
	})
	// huma lists a 500 of its own accord; our failures are all 503.
	path := h.api.OpenAPI().Paths[operation.Path]
	for _, described := range []*huma.Operation{path.Get, path.Post, path.Put, path.Delete} {
		if described != nil {
			delete(described.Responses, "500")
		}
	}
}
