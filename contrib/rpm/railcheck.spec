# For RHEL 8 and 9, through `make rpm`. The headers of inih and MUNGE come from EPEL and CRB.
#   --without slurm                        leave the plugin out
#   --define 'slurm_release 25.11'         that of Slurm's headers; `make rpm` finds it
#   --define 'slurm_prefix /opt/slurm'     a Slurm that is in no package
#   --define 'slurm_package slurm-ohpc'    a Slurm package of another name
%bcond_without slurm
%{!?slurm_package:%global slurm_package slurm}
%global units railcheck-responder.service railcheck-health.timer
# PBS runs the hook with a Python of its own.
%global _python_bytecompile_extra 0
%global settings PREFIX=%{_prefix} SBINDIR=%{_sbindir} LIBDIR=%{_libdir} DATADIR=%{_datadir} SYSCONFDIR=%{_sysconfdir} SLURM_PREFIX=%{?slurm_prefix} SPANK=%{?with_slurm:yes}%{!?with_slurm:no}

Name:           railcheck
Version:        1.0.0
Release:        1%{?dist}
Summary:        InfiniBand and RoCE checks before and after each batch job
License:        MIT
Source0:        railcheck-%{version}.tar.gz
BuildRequires:  gcc make
BuildRequires:  pkgconfig(libibverbs) pkgconfig(librdmacm) pkgconfig(libibumad) pkgconfig(libibmad)
BuildRequires:  pkgconfig(libnl-3.0) pkgconfig(inih) pkgconfig(jansson) pkgconfig(munge)
Requires(preun):     coreutils
Requires(postun):    coreutils findutils grep sed

%description
railcheck runs in the prolog and epilog of Slurm or PBS. It reads the ports'
error counters, probes the job's other nodes and looks for stuck RDMA
resources. It drains a node that is at fault, and says what broke.

This package has the program, the PBS hook and the Slurm scripts. Installing
it changes nothing in the scheduler, and starts no service.

%if %{with slurm}
%{!?slurm_release:%{error:define slurm_release, or build with 'make rpm'}}
%package slurm
Summary:        The plugin with which Slurm %{slurm_release} runs railcheck
# A rebuild for a later Slurm is an upgrade.
Release:        1.slurm%{slurm_release}%{?dist}
Recommends:     railcheck
%if %{undefined slurm_prefix}
BuildRequires:  /usr/include/slurm/spank.h
Requires:       (%{slurm_package} >= %{slurm_release} with %{slurm_package} < %{slurm_release}.999)
%endif

%description slurm
The SPANK plugin with which slurmd runs railcheck. It works only with Slurm
%{slurm_release}, and does nothing until plugstack.conf names it. Login nodes need
this package alone.

%files slurm
%license LICENSE
%dir %{_libdir}/slurm
%{_libdir}/slurm/railcheck.so
%endif

%prep
%setup -q

%build
%set_build_flags
%make_build %{settings}

%install
%make_install %{settings}
%if %{with slurm}
# rpm strips only what is executable.
chmod 755 %{buildroot}%{_libdir}/slurm/railcheck.so
%endif

# A prolog can start a responder for as long as the program is there, so postun is what stops it.
%preun
if [ "$1" = 0 ]; then
    [ ! -d /run/systemd/system ] || systemctl --quiet disable --now %{units} || :
    install -D %{_datadir}/railcheck/responders /run/railcheck/responders || :
fi

%postun
if [ "$1" = 0 ]; then
    sh /run/railcheck/responders stop %{_sbindir}/railcheck || :
    rm -rf /run/railcheck
else
    %{_datadir}/railcheck/responders replace %{_sbindir}/railcheck || :
fi

%files
%license LICENSE
%doc docs/*.md
%dir %{_sysconfdir}/railcheck
%config(noreplace) %{_sysconfdir}/railcheck/railcheck.conf
%{_sbindir}/railcheck
%{_sbindir}/railcheck-pbs-hook
%{_datadir}/railcheck
%{_datadir}/bash-completion/completions/railcheck
%{_mandir}/man5/railcheck.conf.5*
%{_mandir}/man8/railcheck*.8*
%{_prefix}/lib/firewalld/services/railcheck.xml
%{_prefix}/lib/systemd/system/railcheck-*

%changelog
* Sat Jan 02 2027 railcheck maintainers - 1.0.0-1
- First release.
