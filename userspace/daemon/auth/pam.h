/* SPDX-License-Identifier: MIT */
#ifndef TG_PAM_H
#define TG_PAM_H

#include "daemon/auth/config.h"

/*
 * Asks PAM about the password and about the account, and blocks. It fails with
 * -EPERM, or with -EAGAIN if PAM cannot tell.
 */
int tg_pam_check(const struct tg_auth_config *config, const char *user,
		 const char *password);

#endif /* TG_PAM_H */
