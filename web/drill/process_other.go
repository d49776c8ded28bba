//go:build !linux

package drill

import "syscall"

// dieWithParent asks for nothing, as only Linux has such a signal.
func dieWithParent() *syscall.SysProcAttr { return nil }
