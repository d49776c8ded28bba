package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/web/sandbox"
)

func TestAProbeLostToACrashDelaysTheBreakerByOneProbe(t *testing.T) {
	w := newWorld(t, quiet)
	mend := w.Alipay.Inject(sandbox.Rule{Operation: sandbox.Charge, Faults: []sandbox.Fault{sandbox.Status503Before}, Forever: true})
	for i := range 20 {
		w.Create(deduction(fmt.Sprint("unknown", i)))
	}
	require.NotEmpty(t, w.openBreakers())

	// The engine's claim commits, and the step's own first write does not.
	w.Exec(`ALTER TABLE breakers ADD CONSTRAINT crash CHECK (current_query() NOT LIKE '%RETURNING *') NOT VALID`)
	w.Advance(6 * time.Second)
	w.Exec("ALTER TABLE breakers DROP CONSTRAINT crash")
	mend()
	w.Advance(15 * time.Second)
	assert.Empty(t, w.openBreakers())
}
