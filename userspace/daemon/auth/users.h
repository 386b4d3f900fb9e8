/* SPDX-License-Identifier: MIT */
/* Users in the catalog. These calls block. */
#ifndef TG_USERS_H
#define TG_USERS_H

#include <crypt.h>

#include "daemon/service/catalog.h"

#define TG_MAX_USER_NAME 128 /* bytes */

struct tg_identity {
	char name[TG_MAX_USER_NAME + 1];
	bool admin;
};

struct tg_password_hash {
	char text[CRYPT_OUTPUT_SIZE];
};

struct tg_user {
	struct tg_identity identity;
	/* Empty for a user whom PAM, a token or a certificate vouches for. */
	struct tg_password_hash password;
};

/* With a new salt, by yescrypt. */
tg_must_check int tg_password_hash(struct tg_str password,
				   struct tg_password_hash *hash,
				   struct tg_error *error);

/* A hash that nothing matches, and that takes as long to check as any. */
void tg_password_decoy(struct tg_password_hash *hash);

/* Fails with -EPERM if it is wrong, and with -EAGAIN for lack of memory. */
int tg_password_check(const char *password,
		      const struct tg_password_hash *hash);

tg_must_check int tg_user_find(struct tg_catalog *catalog, struct tg_str name,
			       struct tg_user *user, struct tg_error *error);

/* A password without data makes a user who has none. */
tg_must_check int tg_user_add(struct tg_catalog *catalog, struct tg_str name,
			      struct tg_str password, bool admin,
			      struct tg_error *error);
tg_must_check int tg_user_set_password(struct tg_catalog *catalog,
				       struct tg_str name,
				       struct tg_str password,
				       struct tg_error *error);

/* The user's grants go too; the user's services stay, without an owner. */
tg_must_check int tg_user_delete(struct tg_catalog *catalog, struct tg_str name,
				 struct tg_error *error);

/* Appends a JSON array. */
tg_must_check int tg_user_list(struct tg_catalog *catalog, struct tg_buf *out,
			       struct tg_error *error);

#endif /* TG_USERS_H */
