package desk

import (
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"payonce/models/gauge"
)

// behind narrows a list to the records behind a figure of the dashboard, if one is picked.
func behind(query *gorm.DB, id string, figure gauge.Pick) *gorm.DB {
	if figure.Measure == "" {
		return query
	}
	records, args := figure.Records()
	return query.Where(clause.NamedExpr{SQL: id + " IN (" + records + ")", Vars: []any{args}})
}
