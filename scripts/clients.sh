# shellcheck shell=bash
# Installs what tests/clients needs. Sourced from the repository's root, after setup.sh.

# A virtual environment, since NVIDIA's packages look for their libraries in site-packages.
readonly clients=.cache/clients
readonly pycuda_version=2026.1

clients_pip() { "$clients/bin/python" -m pip --quiet --disable-pip-version-check "$@"; }

# build_pycuda FOLDER: PyPI has only its source. Unoptimised, it is far quicker to compile.
build_pycuda() {
  local source=$clients/pycuda-$pycuda_version
  say "compiling PyCUDA $pycuda_version into $1"
  clients_pip download --no-deps --no-build-isolation --no-binary pycuda --dest "$clients" \
    "pycuda==$pycuda_version" || die "cannot download PyCUDA"
  tar -xf "$source.tar.gz" -C "$clients"
  echo 'CXXFLAGS = ["-O0", "-g0", "-w"]' >"$source/siteconf.py"
  [[ -f $CUDA_HOME/include/curand.h ]] || echo 'CUDA_ENABLE_CURAND = False' >>"$source/siteconf.py"
  LIBRARY_PATH=$PWD/build/lib/softwarp \
    clients_pip wheel --no-deps --no-build-isolation --wheel-dir "$1" "./$source" ||
    die "cannot compile PyCUDA"
  rm -r "$source" "$source.tar.gz"
}

# Needs the product and nvcc. PyCUDA's wheel is kept outside the checkout, for every clone.
need_clients() {
  local wanted wheels=${XDG_CACHE_HOME:-$HOME/.cache}/softwarp-dev/wheels
  wanted=$(cat tests/clients/requirements.txt && echo "pycuda==$pycuda_version")
  [[ ! -f $clients/requirements || $(<"$clients/requirements") != "$wanted" ]] || return 0
  python3 -c 'import ensurepip' 2>/dev/null || need python3-venv ca-certificates
  # PyCUDA and Triton compile extension modules.
  [[ -f $(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]] ||
    need python3-dev
  say "installing tests/clients/requirements.txt into $clients"
  python3 -m venv --clear "$clients"
  clients_pip install --no-compile --only-binary :all: -r tests/clients/requirements.txt ||
    die "cannot install tests/clients/requirements.txt with pip"
  wheels+=/pycuda-$pycuda_version-$(python3 -c 'import sys; print(sys.implementation.cache_tag)')
  compgen -G "$wheels/*.whl" >/dev/null || build_pycuda "$wheels"
  clients_pip install --no-compile --no-index "$wheels"/*.whl || die "cannot install PyCUDA"
  echo "$wanted" >"$clients/requirements"
}
