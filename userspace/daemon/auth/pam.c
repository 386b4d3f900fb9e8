// SPDX-License-Identifier: MIT
#include <errno.h>
#include <pthread.h>
#include <security/pam_appl.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/str.h"
#include "daemon/auth/pam.h"

/* HTTP allows no dialogue: the one secret answers each hidden prompt. */
static int tg_pam_converse(int count, const struct pam_message **messages,
			   struct pam_response **responses, void *password)
{
	for (int i = 0; i < count; i++)
		if (messages[i]->msg_style == PAM_PROMPT_ECHO_ON)
			return PAM_CONV_ERR;

	*responses = tg_zalloc(count * sizeof(**responses));
	for (int i = 0; i < count; i++)
		if (messages[i]->msg_style == PAM_PROMPT_ECHO_OFF)
			(*responses)[i].resp = tg_str_dup(tg_str(password));
	return PAM_SUCCESS;
}

/* PAM's own delay would tell its users from the others. */
static void tg_pam_skip_delay(int status, unsigned int delay_us, void *context)
{
}

int tg_pam_check(const struct tg_auth_config *config, const char *user,
		 const char *password)
{
	/* Not every module is safe among threads. */
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	const int flags = PAM_SILENT | PAM_DISALLOW_NULL_AUTHTOK;
	const struct pam_conv conversation = { tg_pam_converse,
					       (char *)password };
	pam_handle_t *pam;
	int status;

	pthread_mutex_lock(&lock);
	status = pam_start_confdir(
		config->pam_service, user, &conversation,
		config->pam_folder[0] ? config->pam_folder : NULL, &pam);
	if (status == PAM_SUCCESS) {
		pam_set_item(pam, PAM_FAIL_DELAY, tg_pam_skip_delay);
		status = pam_authenticate(pam, flags);
		if (status == PAM_SUCCESS)
			status = pam_acct_mgmt(pam, flags);
		pam_end(pam, status);
	} else {
		tg_log("cannot start the PAM service %s: %s",
		       config->pam_service, pam_strerror(NULL, status));
		status = PAM_AUTHINFO_UNAVAIL;
	}
	pthread_mutex_unlock(&lock);
	if (status == PAM_AUTHINFO_UNAVAIL || status == PAM_BUF_ERR)
		return -EAGAIN;
	return status == PAM_SUCCESS ? 0 : -EPERM;
}
