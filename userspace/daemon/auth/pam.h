/* SPDX-License-Identifier: MIT */
#ifndef TG_PAM_H
#define TG_PAM_H

#include "daemon/auth/config.h"

/* Asks PAM about the password and about the account. It blocks. */
bool tg_pam_accepts(const struct tg_auth_config *config, const char *user,
		    const char *password);

#endif /* TG_PAM_H */
