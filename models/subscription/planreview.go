package subscription

import "cmp"

// Reviewed returns the terms with their default product, or the refusal that AddPlan would give them.
func (t PlanTerms) Reviewed() (PlanTerms, error) {
	t.Product = cmp.Or(t.Product, DefaultProduct)
	return t, t.validate()
}
