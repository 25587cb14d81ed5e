#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Prints a directory that has bloomgate's libraries, built for musl. The first run builds them from
# Debian's source packages, without fleets' libraries and without TLS.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
# shellcheck source=tests/machines/cache.sh
. "$here/cache.sh"

# Each comes after those that it needs. Debian 13's libidn2 cannot be configured without gnulib.
packages=({zlib,elfutils,libbpf,libpcap,xdp-tools,libmnl,libevent,jansson,sqlite3}/trixie
	libunistring/trixie libidn2/bookworm
	{libpsl,nettle,curl,xz-utils,libzstd,libzip,xxhash,libcap2,cmocka}/trixie)

with_configure() {
	./configure --prefix=/usr --disable-static --disable-dependency-tracking "$@"
}

# Debian's patches would otherwise have the generated files made again.
make_in() {
	make -C "$1" install ACLOCAL=: AUTOCONF=: AUTOHEADER=: AUTOMAKE=: "${@:2}"
}

with_cmake() {
	cmake -B objects -DCMAKE_INSTALL_PREFIX=/usr -DCMAKE_INSTALL_LIBDIR=lib -DBUILD_SHARED_LIBS=ON \
		-DCMAKE_FIND_ROOT_PATH="$made" -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY \
		-DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER "$@"
	make -C objects install
}

# build PACKAGE, in its source directory
build() {
	case $1 in
	zlib) ./configure --prefix=/usr; make install ;;
	elfutils)
		# Only its tools need argp, fts and obstack.
		with_configure --disable-{debuginfod,libdebuginfod,demangler,nls} --without-{bzlib,lzma,zstd} \
			ac_cv_search_{argp_parse,fts_close,_obstack_free}='none required'
		make -C lib libeu.a libeu_a_OBJECTS='crc32.o next_prime.o eu-search.o'
		make_in libelf
		install -D -t "$made/usr/lib/pkgconfig" config/libelf.pc
		;;
	libbpf) make -C src install LIBSUBDIR=lib ;;
	libpcap) with_configure --disable-{usb,bluetooth,dbus,rdma} --without-libnl; make install ;;
	xdp-tools)
		PRODUCTION=1 EMACS=none ARCH_INCLUDES="-I$made/usr/include" ./configure
		make libxdp_install PREFIX=/usr
		;;
	libmnl) with_configure; make_in . ;;
	libevent) with_configure --disable-{openssl,samples,libevent-regress}; make_in . ;;
	jansson)
		with_cmake -DJANSSON_{BUILD_SHARED_LIBS,WITHOUT_TESTS}=ON -DJANSSON_{BUILD_DOCS,EXAMPLES}=OFF
		;;
	sqlite3)
		with_configure --disable-{tcl,readline}
		make lib_install sqlite3.pc
		install -t "$made/usr/include" sqlite3.h
		install -t "$made/usr/lib/pkgconfig" sqlite3.pc
		;;
	libunistring) with_configure --disable-namespacing; make_in lib ;;
	libidn2)
		with_configure --disable-{doc,nls}
		for directory in gl unistring lib; do make_in $directory; done
		install -t "$made/usr/lib/pkgconfig" libidn2.pc
		;;
	libpsl)
		meson setup objects --prefix=/usr --libdir=lib -Druntime=libidn2 \
			-Dpsl_file=/usr/share/publicsuffix/public_suffix_list.dat
		meson install -C objects
		;;
	nettle) with_configure --libdir=/usr/lib --disable-{public-key,openssl,documentation}; make install ;;
	curl)
		with_configure --without-{ssl,libpsl,libidn2,zlib,zstd} --disable-{docs,manual,ldap}
		make_in lib
		make_in include
		install -t "$made/usr/lib/pkgconfig" libcurl.pc
		;;
	xz-utils) with_configure --disable-nls; make_in src/liblzma ;;
	libzstd) make -C lib install-pc install-shared install-includes PREFIX=/usr ;;
	libzip)
		with_cmake -DBUILD_{TOOLS,REGRESS,OSSFUZZ,EXAMPLES,DOC}=OFF -DENABLE_{OPENSSL,GNUTLS,MBEDTLS,BZIP2}=OFF
		;;
	xxhash) make install_libxxhash{,.includes,.pc} PREFIX=/usr ;;
	# Its Makefile lacks a dependency on a generated header.
	libcap2) make -j1 -C libcap install-shared-cap CC="$CC" prefix=/usr lib=lib USE_GPERF=no ;;
	cmocka) with_cmake -DWITH_EXAMPLES=OFF ;;
	esac
}

private_apt() {
	apt-get -qq -o Dir::Etc::SourceList="$scratch/sources.list" -o Dir::Etc::SourceParts=/dev/null \
		-o Dir::State::Lists="$scratch/lists" -o Dir::Cache="$scratch" \
		-o APT::Sandbox::User=root "$@"
}

prepare() {
	local mirror keyring=/usr/share/keyrings/debian-archive-keyring.gpg
	# shellcheck disable=SC2016 # apt expands it
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	[ -n "$mirror" ] || { echo "musl-root.sh: apt knows no Debian mirror; run apt-get update"; exit 1; }
	printf "deb-src [signed-by=$keyring] $mirror %s main\n" bookworm trixie >"$scratch/sources.list"
	mkdir -p "$scratch/lists/partial" "$made/usr/include/sys"
	private_apt update
	# musl-gcc sees none of this machine's headers, and so not the kernel's.
	cp -rL /usr/include/{linux,asm-generic,"$(gcc -print-multiarch)/asm"} "$made/usr/include"
	# It stands alone, and distributions with musl package it apart.
	cp "/usr/include/$(gcc -print-multiarch)/sys/queue.h" "$made/usr/include/sys"

	unset MAKEFLAGS MAKELEVEL BUILD PREFIX SYSROOT PKG_CONFIG
	export CC=musl-gcc CFLAGS="-O1 -isystem $made/usr/include" CPPFLAGS="-isystem $made/usr/include" \
		LDFLAGS="-L$made/usr/lib -Wl,-rpath-link,$made/usr/lib" LIBRARY_PATH=$made/usr/lib \
		DESTDIR=$made PKG_CONFIG_SYSROOT_DIR=$made PKG_CONFIG_LIBDIR=$made/usr/lib/pkgconfig \
		MAKEFLAGS=-j${JOBS:-$(nproc)}
}

# install_package PACKAGE/SUITE
install_package() {
	local name=${1%/*}

	echo "Building $name for musl"
	mkdir "$scratch/$name"
	(
		cd "$scratch/$name"
		private_apt source --only-source "$1"
		cd ./*/
		build "$name"
	) >"$scratch/$name.log" 2>&1 &
	# On the left of ||, the subshell itself would go on after an error.
	wait $! || { tail -n 30 "$scratch/$name.log"; exit 1; }
	# libtool would follow the paths in these to this machine's own libraries.
	rm -f "$made"/usr/lib/*.la
}

install_all() {
	prepare
	for package in "${packages[@]}"; do install_package "$package"; done
}

cached "musl-root-$(digest <"$0")" install_all
