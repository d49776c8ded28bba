package desk

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/account"
	"payonce/models/store"
)

func TestEveryTableOfMerchantsRecordsIsLimited(t *testing.T) {
	t.Parallel()
	ofNoMerchant := regexp.MustCompile(`^(staff_|river_|goose_|(installation|alert_destinations|alert_watch|settings_forms|retention_marks|channel_paces|recoveries|retired_keys|stops|heartbeats)$)`)
	var tables []string
	require.NoError(t, bulkDesk(t, 1, time.Second).db.With(t.Context()).
		Raw("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()").Scan(&tables).Error)
	require.NotEmpty(t, tables)
	for _, table := range tables {
		limited := slices.ContainsFunc(limits, func(each tableLimit) bool { return each.table == table })
		assert.NotEqual(t, limited, ofNoMerchant.MatchString(table), "%s must be either in limits or known to be no merchant's", table)
	}
}

func TestAReadWithNoConditionIsLimited(t *testing.T) {
	t.Parallel()
	d := bulkDesk(t, 230, time.Second)
	count := func(query string, merchants ...account.MerchantID) int {
		rows, err := read(LimitedTo(t.Context(), merchants), d, func(tx *store.Tx) (rows int, err error) {
			err = tx.Raw(query).Scan(&rows).Error
			return rows, err
		})
		require.NoError(t, err, query)
		return rows
	}
	for _, table := range []string{"orders", "attempts", "notifications", "events", "webhook_deliveries"} {
		query := "SELECT count(*) FROM " + table
		assert.Equal(t, []int{230, 30, 200, 230, 0}, []int{count(query), count(query, 1), count(query, 2), count(query, 1, 2), count(query, 3)}, table)
	}
	assert.Equal(t, 30, count("WITH own AS (SELECT * FROM orders) SELECT count(*) FROM own", 1))
}
