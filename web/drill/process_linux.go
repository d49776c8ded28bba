package drill

import "syscall"

// dieWithParent keeps a server from outliving a drill that is killed, and from hearing the terminal's Ctrl-C before the drill does.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
