.PHONY: test-browser
test-browser:
	@scripts/install-packages.sh build run test browser
	@$(MAKE) -s -j$(JOBS) all
	BLOOMGATE_BUILD=$(BUILD) $(PYTHON) -B -m pytest -q -p no:cacheprovider tests/system/browser.py
