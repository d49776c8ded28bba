package drill

import (
	"context"
	"fmt"
	"os"
	"time"

	"payonce/web/sandbox"
)

const outageLength = 3 * time.Second

// blow breaks something, and returns once it is mended.
type blow func(*drill, context.Context) error

func killServer(which int) blow {
	return func(d *drill, ctx context.Context) error {
		d.servers.kill(which)
		d.kills.Add(1)
		return d.servers.start(ctx, which)
	}
}

func (d *drill) cutOffGateway(ctx context.Context) error {
	d.say("the gateway is down for %s", outageLength)
	defer d.gateway.Inject(sandbox.Rule{Faults: []sandbox.Fault{sandbox.Status503Before}, Forever: true})()
	d.outages.Add(1)
	return pause(ctx, outageLength)
}

// crashDatabase kills the drill's own PostgreSQL, which the embedded server then starts again.
func (d *drill) crashDatabase(ctx context.Context) error {
	d.say("killing the database")
	before, err := d.postmaster(ctx)
	if err != nil {
		return err
	}
	process, err := os.FindProcess(before)
	if err != nil {
		return err
	}
	revive := d.servers.excuseStarting()
	if err := process.Kill(); err != nil {
		return err
	}
	d.restarts.Add(1)
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = until(waiting, func() (bool, error) {
		now, away := d.postmaster(waiting)
		return away == nil && now != before, nil
	})
	if err != nil {
		return fmt.Errorf("the database did not come back: %w", err)
	}
	return revive(ctx)
}

func (d *drill) postmaster(ctx context.Context) (pid int, err error) {
	err = d.app.DB.With(ctx).Raw(`SELECT CAST(split_part(pg_read_file('postmaster.pid'), E'\n', 1) AS integer)`).Scan(&pid).Error
	if err == nil && pid <= 0 {
		err = fmt.Errorf("the database gives %d as its process", pid)
	}
	return pid, err
}
