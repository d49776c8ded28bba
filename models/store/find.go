package store

import (
	"gorm.io/gorm"

	"payonce/models/input"
)

// One returns the row that a query finds, or else the error missing, which may be nil.
func One[Row any](query *gorm.DB, missing error) (*Row, error) {
	var row Row
	if err := query.Take(&row).Error; Missing(err) {
		return nil, missing
	} else if err != nil {
		return nil, err
	}
	return &row, nil
}

// Locked returns a row of a table by its id, under its lock.
func Locked[Row any, ID ~string](tx *Tx, table string, id ID) (*Row, error) {
	var row Row
	return &row, tx.Raw("SELECT * FROM "+table+" WHERE id = ? FOR NO KEY UPDATE", id).Take(&row).Error
}

// Save writes all of a row's changing part, now.
func Save[State any, ID ~string](tx *Tx, table string, id ID, state *State) error {
	return tx.Table(table).Where("id = ?", id).Select("*").Updates(state).Error
}

// Listing picks one page of a merchant's records. An empty Customer or After picks all.
type Listing struct {
	MerchantID      int64
	Customer, After string
	Limit           int
}

// Newest returns a page of a table that has the columns id, seq, merchant_id and customer.
func Newest[Row any](db *gorm.DB, listing Listing) (rows []*Row, err error) {
	query := db.Where("merchant_id = ?", listing.MerchantID)
	if listing.Customer != "" {
		query = query.Where("customer = ?", input.Mended(listing.Customer))
	}
	if listing.After != "" {
		query = query.Where("seq < (?)", db.Model(new(Row)).Select("seq").Where("id = ? AND merchant_id = ?", input.Mended(listing.After), listing.MerchantID))
	}
	err = query.Order("seq DESC").Limit(listing.Limit).Find(&rows).Error
	return rows, err
}
