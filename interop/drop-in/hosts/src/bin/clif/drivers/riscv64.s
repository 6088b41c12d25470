	.option norelax		# Relaxed addresses would need the register gp.
	.lcomm message, MESSAGE
	.globl _start
_start:
	li a0, 0
	li a7, 63		# read
	jal transfer

	lla a0, message
	ld a1, 0(a0)
	addi a0, a0, 16
	lla a2, trampolines
	slli a1, a1, 3
	add a2, a2, a1
	ld a1, 0(a2)
	jalr a1

	li a0, 1
	li a7, 64		# write
	jal transfer
	j _start

# Makes the system call a7 on the descriptor a0, and exits unless it moved a whole message.
transfer:
	lla a1, message
	li a2, MESSAGE
	ecall
	bne a0, a2, 1f
	ret
1:	li a7, 93		# exit
	ecall
