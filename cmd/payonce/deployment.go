package main

import (
	"cmp"
	"strconv"

	"github.com/alecthomas/kong"

	"payonce/models/retention"
	"payonce/web"
)

const (
	fewestConnections = 16
	mostRetentionDays = 36_500
)

type deploymentSettings struct {
	DatabasePooler bool           `env:"PAYONCE_DATABASE_POOLER" help:"The database URL names a pooler in transaction mode, such as PgBouncer."`
	MaxConnections int            `env:"PAYONCE_MAX_CONNECTIONS" default:"${maxConnections}" help:"HTTP connections that one process keeps open."`
	RetentionDays  retention.Days `env:"PAYONCE_RETENTION_DAYS" default:"${retentionDays}" help:"Days for which copies of replies and notifications are kept. 0 keeps them for ever."`
}

func deploymentDefaults() kong.Vars {
	return kong.Vars{"maxConnections": strconv.Itoa(web.DefaultMaxConnections), "retentionDays": strconv.Itoa(int(retention.DefaultDays))}
}

func (d deploymentSettings) check() error {
	return cmp.Or(
		need(d.MaxConnections >= fewestConnections, "max-connections", "must be "+strconv.Itoa(fewestConnections)+" or more"),
		need(d.RetentionDays >= 0 && d.RetentionDays <= mostRetentionDays, "retention-days",
			"must be from 1 to "+strconv.Itoa(mostRetentionDays)+", or 0 to keep payloads for ever"),
	)
}
