# Copy to .github/workflows/. It fails a commit that makes an engine recover worse than baseline/.
name: recovery
on: [push, pull_request]
permissions:
  contents: read
jobs:
  recover:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - name: Install jsdmcheck, and this repository's plug-in
        env:
          # A repository variable: git+URL@COMMIT, with the URL that you cloned jsdmcheck from.
          JSDMCHECK: ${{ vars.JSDMCHECK }}
        run: pip install "$JSDMCHECK" .
      - run: jsdmcheck recover design.yaml --engine mine --baseline baseline --out verdict --overwrite
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('verdict/SUMMARY.md') != '' }}
        run: cat verdict/SUMMARY.md >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the report and junit.xml
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: verdict
          path: verdict/*.*
