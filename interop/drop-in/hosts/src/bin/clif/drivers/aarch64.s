	.lcomm message, MESSAGE
	.globl _start
_start:
	mov x0, 0
	mov x8, 63		// read
	bl transfer

	ldr x0, =message
	ldr x1, [x0], 16
	ldr x2, =trampolines
	ldr x1, [x2, x1, lsl 3]
	blr x1

	mov x0, 1
	mov x8, 64		// write
	bl transfer
	b _start

// Makes the system call x8 on the descriptor x0, and exits unless it moved a whole message.
transfer:
	ldr x1, =message
	mov x2, MESSAGE
	svc 0
	cmp x0, MESSAGE
	b.ne 1f
	ret
1:	mov x8, 93		// exit
	svc 0
