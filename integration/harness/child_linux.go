package harness

import "syscall"

// childAttributes make a child die with the tests, which run no cleanup when they time out.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
