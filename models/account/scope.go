package account

import (
	"slices"
	"strings"

	"payonce/models/problem"
)

// Scope is one kind of request that an API key may make.
type Scope string

// The scopes. None lets a key approve a refund.
const (
	// ScopeRead is every GET.
	ScopeRead Scope = "read"
	// ScopeOrders is creating, querying, closing and retrying orders, and all that makes them:
	// agreements, subscriptions, auto top-ups, mandates and challenges.
	ScopeOrders Scope = "orders"
	// ScopeRefunds is requesting a refund.
	ScopeRefunds Scope = "refunds"
	// ScopeUsage is recording and correcting usage, holds, and the model relay.
	ScopeUsage Scope = "usage"
	// ScopeBilling is prices, plans, customers' terms, gifts and issuing bills.
	ScopeBilling Scope = "billing"
)

// Scopes is a set of scopes.
type Scopes []Scope

// AllScopes lists every Scope.
var AllScopes = Scopes{ScopeRead, ScopeOrders, ScopeRefunds, ScopeUsage, ScopeBilling}

// Has reports whether the scope is in the set.
func (s Scopes) Has(scope Scope) bool { return slices.Contains(s, scope) }

// String joins the scopes with commas, as the --scopes flag takes them.
func (s Scopes) String() string {
	names := make([]string, len(s))
	for i, scope := range s {
		names[i] = string(scope)
	}
	return strings.Join(names, ",")
}

// checked returns the scopes in their usual order, each once.
func (s Scopes) checked() (Scopes, error) {
	if len(s) == 0 || slices.ContainsFunc(s, func(scope Scope) bool { return !AllScopes.Has(scope) }) {
		return nil, problem.InField("scopes", "must be one or more of "+AllScopes.String())
	}
	return slices.DeleteFunc(slices.Clone(AllScopes), func(scope Scope) bool { return !s.Has(scope) }), nil
}
