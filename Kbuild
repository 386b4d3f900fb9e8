# SPDX-License-Identifier: GPL-2.0-only
# make -C /lib/modules/$(uname -r)/build M=$PWD leaves kmod/sch_tidegate.ko.
obj-m += kmod/
