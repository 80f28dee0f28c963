sd_libc_interposer(shakedown-disturb)
