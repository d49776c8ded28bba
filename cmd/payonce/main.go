// Command payonce is a self-hosted payment service and back office for AI products.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Settings settings `embed:""`

	Demo      demoCommand      `cmd:"" help:"Try PayOnce with a simulated gateway, sample orders and a shop. Needs no set-up."`
	Serve     serveCommand     `cmd:"" help:"Run the console, the API and the workers."`
	Merchant  merchantCommand  `cmd:"" help:"Add or change a merchant."`
	Key       keyCommand       `cmd:"" help:"Add, rotate or revoke a merchant's API keys."`
	Webhook   webhookCommand   `cmd:"" help:"Test a merchant's endpoint, or rotate its secret."`
	Channel   channelCommand   `cmd:"" help:"Connect a merchant to a gateway."`
	Provider  providerCommand  `cmd:"" help:"Connect a merchant to a model provider, for the relay."`
	Staff     staffCommand     `cmd:"" help:"Invite, change or disable the console's staff."`
	Reconcile reconcileCommand `cmd:"" help:"Compare one day with the gateway's bill, and repair what is safe to."`
	Alert     alertCommand     `cmd:"" help:"Choose where alerts are sent."`
	Switch    switchCommand    `cmd:"" help:"Stop or start new charges, resends, refunds, renewals or agents' purchases."`
	Backup    backupCommand    `cmd:"" help:"Write the database to a file. The secret key is not in it."`
	Restore   restoreCommand   `cmd:"" help:"Fill an empty database from a backup, and begin its recovery."`
	Recovery  recoveryCommand  `cmd:"" help:"See or begin the recovery of what a restored database has forgotten."`
	Secret    secretCommand    `cmd:"" help:"Rotate the secret key."`
	Verify    verifyCommand    `cmd:"" help:"Check the promises against the database. Exits 1 on a breach."`
	Drill     drillCommand     `cmd:"" help:"Test the promises under faults and kills, on a throw-away database. Exits 1 on a breach."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal drains; a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}

	collectLazily()
	var cli commands
	parsed := kong.Parse(&cli, kong.Name("payonce"), defaults(),
		kong.Description("Nobody is charged twice, every order can be found out, and every paid order is delivered once."),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	parsed.FatalIfErrorf(parsed.Run(&cli.Settings))
}

// print writes a command's result: as one JSON document with --json, and otherwise as text.
func (s *settings) print(document any, text string) error {
	if s.JSON {
		return json.NewEncoder(os.Stdout).Encode(document)
	}
	_, err := fmt.Print(text)
	return err
}
