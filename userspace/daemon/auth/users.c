// SPDX-License-Identifier: MIT
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json_writer.h"
#include "daemon/auth/users.h"

#define TG_YESCRYPT "$y$"

static bool tg_password_crypt(const char *password, const char *setting,
			      struct tg_password_hash *hash)
{
	struct crypt_data *data = tg_zalloc(sizeof(*data));
	const char *text = crypt_rn(password, setting, data, sizeof(*data));

	if (text)
		snprintf(hash->text, sizeof(hash->text), "%s", text);
	OPENSSL_cleanse(data, sizeof(*data));
	free(data);
	return text;
}

void tg_password_decoy(struct tg_password_hash *hash)
{
	if (!crypt_gensalt_rn(TG_YESCRYPT, 0, NULL, 0, hash->text,
			      sizeof(hash->text)))
		hash->text[0] = '\0';
}

int tg_password_hash(struct tg_str password, struct tg_password_hash *hash,
		     struct tg_error *error)
{
	struct tg_password_hash salt;
	char *copy;
	bool good;

	if (!password.len || password.len >= CRYPT_MAX_PASSPHRASE_SIZE ||
	    memchr(password.data, '\0', password.len))
		return tg_fail(error, -EINVAL,
			       "a password is 1 to %d bytes, none of them NUL",
			       CRYPT_MAX_PASSPHRASE_SIZE - 1);

	tg_password_decoy(&salt);
	copy = tg_str_dup(password);
	good = tg_password_crypt(copy, salt.text, hash);
	OPENSSL_cleanse(copy, password.len);
	free(copy);
	return good ? 0 : tg_error_set_errno(error, "cannot hash the password");
}

int tg_password_check(const char *password, const struct tg_password_hash *hash)
{
	const size_t len = strlen(hash->text);
	struct tg_password_hash again;

	if (strlen(password) >= CRYPT_MAX_PASSPHRASE_SIZE)
		return -EPERM;
	/* yescrypt reports a lack of memory as it does a hash that is spoilt. */
	if (!tg_password_crypt(password, hash->text, &again))
		return crypt_checksalt(hash->text) == CRYPT_SALT_OK ? -EAGAIN :
								      -EPERM;
	if (strlen(again.text) != len ||
	    CRYPTO_memcmp(again.text, hash->text, len))
		return -EPERM;
	return 0;
}

/* Basic authentication ends the name at its first colon. */
static bool tg_user_name_is_good(struct tg_str name)
{
	if (!name.len || name.len > TG_MAX_USER_NAME ||
	    tg_utf8_count(name) < 0 || tg_str_trim(name).len != name.len)
		return false;
	for (size_t i = 0; i < name.len; i++)
		if ((unsigned char)name.data[i] < ' ' ||
		    strchr(":\x7f", name.data[i]))
			return false;
	return true;
}

static int tg_user_missing(struct tg_str name, struct tg_error *error)
{
	return tg_fail(error, -ENOENT, "the user %.*s does not exist",
		       TG_STR_ARG(name));
}

static void tg_user_read(const struct tg_value *values, void *context)
{
	const struct tg_str password = tg_value_text(&values[0]);
	struct tg_user *user = context;

	snprintf(user->password.text, sizeof(user->password.text), "%.*s",
		 (int)password.len, password.data);
	user->identity.admin = values[1].integer;
}

int tg_user_find(struct tg_catalog *catalog, struct tg_str name,
		 struct tg_user *user, struct tg_error *error)
{
	struct tg_txn txn;

	*user = (struct tg_user){ 0 };
	if (!tg_user_name_is_good(name))
		return tg_user_missing(name, error);
	memcpy(user->identity.name, name.data, name.len);

	tg_txn_begin(&txn, catalog, false, error);
	txn.row = tg_user_read;
	txn.context = user;
	if (!tg_txn_run(
		    &txn,
		    "SELECT password, admin FROM tidegate_users WHERE name = ?",
		    TG_ARGS(name)) &&
	    !txn.err)
		txn.err = tg_user_missing(name, error);
	return tg_txn_end(&txn);
}

int tg_user_add(struct tg_catalog *catalog, struct tg_str name,
		struct tg_str password, bool admin, struct tg_error *error)
{
	struct tg_password_hash hash;
	struct tg_txn txn;

	if (!tg_user_name_is_good(name))
		return tg_fail(
			error, -EINVAL,
			"a user's name is 1 to %d bytes of UTF-8, with no colon, no control character and no space at either end",
			TG_MAX_USER_NAME);
	if (password.data) {
		const int err = tg_password_hash(password, &hash, error);

		if (err)
			return err;
		password = tg_str(hash.text);
	}

	tg_txn_begin(&txn, catalog, true, error);
	if (!tg_txn_run(&txn,
			"INSERT INTO tidegate_users VALUES (?, ?, ?)"
			" ON CONFLICT DO NOTHING",
			TG_ARGS(name, password, tg_flag_arg(admin))))
		tg_txn_fail(&txn, -EEXIST, "the user %.*s already exists",
			    TG_STR_ARG(name));
	return tg_txn_end(&txn);
}

static int tg_user_change(struct tg_catalog *catalog, const char *sql,
			  const struct tg_str *args, struct tg_str name,
			  struct tg_error *error)
{
	struct tg_txn txn;

	if (!tg_user_name_is_good(name))
		return tg_user_missing(name, error);
	tg_txn_begin(&txn, catalog, true, error);
	if (!tg_txn_run(&txn, sql, args) && !txn.err)
		txn.err = tg_user_missing(name, error);
	return tg_txn_end(&txn);
}

int tg_user_set_password(struct tg_catalog *catalog, struct tg_str name,
			 struct tg_str password, struct tg_error *error)
{
	struct tg_password_hash hash;
	const int err = tg_password_hash(password, &hash, error);

	if (err)
		return err;
	return tg_user_change(
		catalog,
		"UPDATE tidegate_users SET password = ? WHERE name = ?",
		TG_ARGS(tg_str(hash.text), name), name, error);
}

int tg_user_delete(struct tg_catalog *catalog, struct tg_str name,
		   struct tg_error *error)
{
	return tg_user_change(catalog,
			      "DELETE FROM tidegate_users WHERE name = ?",
			      TG_ARGS(name), name, error);
}

static void tg_user_list_one(const struct tg_value *values, void *out)
{
	tg_json_open_object(out, NULL);
	tg_json_str(out, "name", tg_value_text(&values[0]));
	tg_json_bool(out, "admin", values[1].integer);
	tg_json_bool(out, "external", values[2].type == TG_VALUE_NULL);
	tg_json_close_object(out);
}

int tg_user_list(struct tg_catalog *catalog, struct tg_buf *out,
		 struct tg_error *error)
{
	struct tg_txn txn;

	tg_txn_begin(&txn, catalog, false, error);
	txn.row = tg_user_list_one;
	txn.context = out;
	tg_json_open_array(out, NULL);
	tg_txn_run(
		&txn,
		"SELECT name, admin, password FROM tidegate_users ORDER BY name",
		NULL);
	tg_json_close_array(out);
	return tg_txn_end(&txn);
}
