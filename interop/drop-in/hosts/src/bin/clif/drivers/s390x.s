	.lcomm message, MESSAGE
	.globl _start
_start:
	aghi %r15, -160		# A callee saves its registers in its caller's frame.
next:
	lghi %r2, 0
	lghi %r1, 3		# read
	bras %r14, transfer

	larl %r2, message
	lg %r1, 0(%r2)
	aghi %r2, 16
	larl %r3, trampolines
	sllg %r1, %r1, 3
	lg %r1, 0(%r1, %r3)
	basr %r14, %r1

	lghi %r2, 1
	lghi %r1, 4		# write
	bras %r14, transfer
	j next

# Makes the system call r1 on the descriptor r2, and exits unless it moved a whole message.
transfer:
	larl %r3, message
	lghi %r4, MESSAGE
	svc 0
	cghi %r2, MESSAGE
	ber %r14
	svc 1			# exit
