// SPDX-License-Identifier: MIT
/* Starts a server, so that of many clients that try at once only one does. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libtidegate-bus/client.h"

#define TG_RETRY_NS (20 * TG_NS_PER_MS)
/* The command may only have asked a service manager to start the server. */
#define TG_AFTERLIFE_NS TG_NS_PER_S
#define TG_LIFELINE_FD 3

struct tg_launch {
	int lock;     /* -1 until it is our turn */
	int lifeline; /* a pipe that ends when the command does; -1 before */
	uint64_t ended_ns;
};

/* Like the port, an abstract name is the namespace's, and dies with its holder. */
static int tg_launch_lock(const struct tg_server_name *name)
{
	struct sockaddr_un address = { AF_UNIX };
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1,
		 "tidegate-bus/start/%u", name->port);
	if (fd < 0 || !bind(fd, (struct sockaddr *)&address, sizeof(address)))
		return fd;
	close(fd);
	return -1;
}

/* The shell leaves the server an orphan, with nothing of the client's open. */
static int tg_spawn(const char *command, const char *address, int lifeline)
{
	const char *const arguments[] = {
		"sh", "-c",    "export TIDEGATE_BUS_ADDRESS=$1; eval \"$2\" &",
		"sh", address, command,
		NULL,
	};
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t signals;
	pid_t pid;
	int err;

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, lifeline, TG_LIFELINE_FD);
	for (int fd = 0; fd < TG_LIFELINE_FD; fd++)
		posix_spawn_file_actions_addopen(&files, fd, "/dev/null",
						 O_RDWR, 0);
	posix_spawn_file_actions_addclosefrom_np(&files, TG_LIFELINE_FD + 1);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes,
				 POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);

	err = posix_spawn(&pid, "/bin/sh", &files, &attributes,
			  (char *const *)arguments, environ);
	if (!err)
		waitpid(pid, NULL, 0);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return -err;
}

static int tg_launch_run(struct tg_launch *launch, const char *command,
			 const struct tg_server_name *name)
{
	int ends[2], err;

	if (pipe2(ends, O_CLOEXEC))
		return tg_error_set_errno(tg_bus_last_error(),
					  "cannot start a server");
	launch->lifeline = ends[0];
	err = tg_spawn(command, name->address, ends[1]);
	close(ends[1]);
	if (err)
		return tg_bus_refuse(err, "cannot start a server: %s",
				     strerror(-err));
	return 0;
}

/* Takes the next step while no server listens. */
static int tg_launch_advance(struct tg_launch *launch, const char *command,
			     const struct tg_server_name *name)
{
	struct pollfd lifeline = { launch->lifeline };

	/* The last holder may have just succeeded, so look again before starting. */
	if (launch->lock < 0) {
		launch->lock = tg_launch_lock(name);
		return 0;
	}
	if (launch->lifeline < 0)
		return tg_launch_run(launch, command, name);
	if (!launch->ended_ns && poll(&lifeline, 1, 0) > 0)
		launch->ended_ns = tg_now_ns();
	if (launch->ended_ns &&
	    tg_now_ns() - launch->ended_ns > TG_AFTERLIFE_NS)
		return tg_bus_refuse(
			-ECHILD,
			"%s: the server ended as it started; try it by hand: %s",
			name->address, command);
	return 0;
}

int tg_server_start(const struct tidegate_bus *bus,
		    const struct tg_server_name *name, struct tg_line **result)
{
	const struct tg_client_options *options = &bus->options;
	const uint64_t start_ns = tg_now_ns();
	struct tg_launch launch = { -1, -1 };
	int err;

	while ((err = tg_line_open(bus, name, result)) == -ECONNREFUSED) {
		err = tg_launch_advance(&launch, options->server_command, name);
		/* A server that is stopping may still hold what the next needs. */
		if (err == -ECHILD && bus->had_server) {
			close(launch.lifeline);
			launch = (struct tg_launch){ launch.lock, -1 };
			err = 0;
		}
		if (!err && options->start_timeout_ns &&
		    tg_now_ns() - start_ns >= options->start_timeout_ns)
			err = tg_bus_refuse(
				-ETIMEDOUT,
				"%s: no server came up within Server_Start_Timeout",
				name->address);
		if (!err && !tg_keeper_sleep(bus, TG_RETRY_NS))
			err = -ECANCELED;
		if (err)
			break;
	}
	if (launch.lifeline >= 0)
		close(launch.lifeline);
	if (launch.lock >= 0)
		close(launch.lock);
	return err;
}
