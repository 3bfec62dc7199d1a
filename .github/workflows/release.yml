name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

jobs:
  test:
    uses: ./.github/workflows/test.yml
    permissions:
      contents: read

  # This job runs the most code of others, so it may write nothing.
  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make wheel
      - name: Check that the tag is the wheel's version
        run: |
          if [[ ! -f dist/trimtab-${GITHUB_REF_NAME#v}-py3-none-any.whl ]]; then
            echo "::error::The tag must be v and the version in pyproject.toml"
            exit 1
          fi
      - name: Package the chart, with this release's image as its default
        run: |
          version=${GITHUB_REF_NAME#v}
          IMAGE=ghcr.io/${GITHUB_REPOSITORY,,} yq -i '.image.repository = strenv(IMAGE)' deploy/helm/trimtab/values.yaml
          helm package deploy/helm/trimtab --version "$version" --app-version "$version" --destination dist
      - uses: actions/upload-artifact@v5
        with:
          name: dist
          path: dist/trimtab-*
          if-no-files-found: error

  image:
    needs: [test, package]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: docker/setup-qemu-action@v3
        with:
          platforms: arm64
      - uses: docker/setup-buildx-action@v3
      - name: Build and push
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker buildx build --push -f deploy/Dockerfile --platform linux/amd64,linux/arm64 \
            --tag "ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=${GITHUB_REF_NAME#v}" .

  publish:
    needs: image
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: dist
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum trimtab-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" trimtab-* SHA256SUMS --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
