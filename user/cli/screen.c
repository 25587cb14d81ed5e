/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "cli/screen.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <termios.h>

#include "base/scope.h"
#include "base/span.h"
#include "base/text.h"

/* The alternate screen, without a cursor or line wrapping. */
static const char enter_codes[] = "\033[?1049h\033[?25l\033[?7l";
static const char leave_codes[] = "\033[m\033[?7h\033[?25h\033[?1049l";

static struct termios original;

static void send_codes(const char *codes)
{
	bg_unused ssize_t written = write(STDOUT_FILENO, codes, strlen(codes));
}

static void enter(void)
{
	struct termios raw = original;

	raw.c_lflag &= ~(ICANON | ECHO);
	raw.c_cc[VMIN] = 1;
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	send_codes(enter_codes);
}

void bg_screen_close(void)
{
	send_codes(leave_codes);
	tcsetattr(STDIN_FILENO, TCSAFLUSH, &original);
}

/* Lets the signal do what it would have done. Only a suspended program comes back from that. */
static void step_aside(int number)
{
	struct sigaction ours;
	int saved_errno = errno;

	bg_screen_close();
	sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
	raise(number);
	sigaction(number, &ours, NULL);
	enter();
	errno = saved_errno;
}

static void end_wait(bg_unused int number)
{
}

bool bg_screen_is_available(void)
{
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
	       strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

void bg_screen_open(void)
{
	static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
	struct sigaction action = {.sa_handler = step_aside, .sa_flags = SA_RESTART | SA_NODEFER};

	tcgetattr(STDIN_FILENO, &original);
	for (size_t i = 0; i < bg_count_of(signals); i++)
		sigaction(signals[i], &action, NULL);
	action.sa_handler = end_wait;
	sigaction(SIGWINCH, &action, NULL);
	enter();
}

/* A serial console does not know its size. */
static struct winsize screen_size(void)
{
	struct winsize size = {0};

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	return (struct winsize){size.ws_row ?: 24, size.ws_col ?: 80};
}

int bg_screen_rows(void)
{
	return screen_size().ws_row;
}

void bg_screen_draw(const char *lines)
{
	bg_autobuffer struct bg_buffer frame = {0};
	struct winsize size = screen_size();
	struct bg_span rest = bg_span_of(lines);
	bool is_heading = false;

	for (int row = 1; row <= size.ws_row; row++) {
		struct bg_span line = bg_span_cut(&rest, '\n');
		int length = MIN(bg_span_length(line), size.ws_col);

		bg_buffer_printf(&frame, "\033[%dH\033[K%s%-*.*s\033[m", row,
				 is_heading ? "\033[7m" : "",
				 is_heading && length ? size.ws_col : 0, length, line.at);
		is_heading = !length;
	}
	fputs(bg_buffer_string(&frame), stdout);
	fflush(stdout);
}

bool bg_screen_wait(int milliseconds)
{
	char key;

	if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, milliseconds) <= 0)
		return true;
	return read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q';
}
