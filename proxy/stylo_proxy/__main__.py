from stylo_proxy.cli.app import main

if __name__ == "__main__":
    main()
