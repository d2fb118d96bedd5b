package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"osbproxy/store"
)

// use runs a command's work on the database.
func (f databaseFlags) use(ctx context.Context, need access, work func(*database) error) error {
	db, err := f.open(ctx, need)
	if err != nil {
		return err
	}
	return errors.Join(work(db), db.close())
}

type migrateCmd struct {
	Database databaseFlags `embed:""`
}

func (c *migrateCmd) Run(ctx context.Context) error {
	return c.Database.use(ctx, access{alongside: true}, func(*database) error {
		fmt.Printf("The database has format version %d.\n", store.SchemaVersion())
		return nil
	})
}

type keygenCmd struct{}

func (keygenCmd) Run() error {
	_, err := fmt.Println(store.NewKey())
	return err
}

type restoredCmd struct {
	Database databaseFlags `embed:""`
}

func (*restoredCmd) Help() string {
	return `Makes every key uncertain, drops background work, and retires every shared credential so that only an operator can revoke it.

Example:

	osbproxy restored --database-url-file db-url`
}

func (c *restoredCmd) Run(ctx context.Context) error {
	return c.Database.use(ctx, access{}, func(db *database) error {
		instances, credentials, err := db.MarkRestored(ctx)
		if err == nil {
			fmt.Printf("Instances whose keys are now uncertain: %d. Credentials retired: %d.\n", instances, credentials)
		}
		return err
	})
}

type rekeyCmd struct {
	Database databaseFlags `embed:""`
	Keys     keyFlags      `embed:""`
}

func (*rekeyCmd) Help() string {
	return `First restart every replica with the keys OLD,NEW, so that all can open what the new key seals; then every replica with NEW,OLD. It can be interrupted, and run again.

Example:

	osbproxy rekey --database-url-file db-url --encryption-key "$NEW_KEY,$OLD_KEY"`
}

func (c *rekeyCmd) Run(ctx context.Context) error {
	fmt.Fprintln(os.Stderr, "Checking that no replica seals with an old key.")
	return c.Database.use(ctx, access{keys: &c.Keys, alongside: true, rotating: true}, func(db *database) error {
		total, err := db.CountOldSeals(ctx)
		if err != nil {
			return err
		}
		bar := newProgress("Sealing", total)
		err = db.Rekey(ctx, bar.add)
		bar.finish()
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("interrupted after %d of %d rows: nothing is lost, and `osbproxy rekey` goes on from there", bar.done, total)
		case err != nil:
			return err
		}
		fmt.Printf("Rows sealed anew: %d. Only the first key is needed from now on; keep the others for older backups.\n", bar.done)
		return nil
	})
}
